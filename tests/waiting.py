"""Tests wait for what they need, however busy the machine. The limit only ends a hang."""

import time

PATIENCE = 180


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
