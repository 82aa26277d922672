import asyncio
import threading
from dataclasses import replace

import pytest
from langchain_core.runnables import RunnableLambda
from samples import CLEAR, URGENT, facts

from askfirst import Guard
from askfirst_ui.chat.desk import Busy, Desk


async def test_long_answers_hold_up_no_emergency_and_a_full_queue_says_busy(guard):
    release = threading.Event()
    parts = replace(
        guard.parts,
        settings=guard.parts.settings.model_copy(update={"max_chats": 1, "max_queue": 2}),
        answer=RunnableLambda(lambda _: release.wait(60) and "Done."),
        judge=replace(guard.parts.judge, predictor=None),
    )
    desk = Desk(Guard(parts))

    def ask(text):
        return desk.reply([{"role": "user", "content": text}], text, threading.Event())

    async def whole(replies):
        return [reply async for reply in replies][-1]

    slow = [ask(CLEAR) for _ in range(3)]
    await asyncio.gather(*map(anext, slow))
    with pytest.raises(Busy):
        await whole(ask(CLEAR))
    assert facts(await whole(ask(URGENT)))["decision"] == "escalate"
    release.set()
    assert [(await whole(replies)).text for replies in slow] == ["Done."] * 3
    desk.close()
