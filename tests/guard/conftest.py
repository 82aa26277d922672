from dataclasses import replace

import pytest
from langchain_core.runnables import RunnableLambda

from askfirst import Guard
from askfirst.sets.remote import RemoteScorer
from askfirst_db import AuditLog


@pytest.fixture
def log(tmp_path):
    with AuditLog(tmp_path / "audit.sqlite3") as log:
        yield log


@pytest.fixture
def variant(guard, log):
    """The session's guard with its own log, other settings or another answer chain."""

    def make(answer=None, base=guard, **settings):
        parts = base.parts
        parts = replace(
            parts,
            settings=parts.settings.model_copy(update=settings),
            judge=replace(parts.judge, recorder=replace(parts.judge.recorder, log=log)),
        )
        if answer is not None:
            answer = answer if hasattr(answer, "stream") else RunnableLambda(answer)
            parts = replace(parts, answer=answer, scorer=RemoteScorer(answer, "(unnamed chain)"))
        return Guard(parts.using(parts.profile))

    return make
