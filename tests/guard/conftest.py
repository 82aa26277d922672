from dataclasses import replace

import pytest
from langchain_core.runnables.base import coerce_to_runnable

from askfirst.backends.choice import UNNAMED
from askfirst.backends.remote import RemoteAnswerer
from askfirst_db import AuditLog


@pytest.fixture
def log(tmp_path):
    with AuditLog(tmp_path / "audit.sqlite3") as log:
        yield log


@pytest.fixture
def variant(guard, log):
    """The session's guard with its own log, other settings or another answer chain."""

    def make(answer=None, base=guard, **settings):
        answerer = base.answerer
        if answer is not None:
            answerer = RemoteAnswerer(coerce_to_runnable(answer), UNNAMED)
        settings = base.settings.model_copy(update=settings)
        return replace(base, settings=settings, log=log, answerer=answerer)

    return make
