"""Many clients against the real chat on loopback: `python benchmarks/load.py`."""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import httpx
import psutil

from askfirst_db import AuditLog
from askfirst_ui.bench.client import ChatClient
from askfirst_ui.chat import bubbles, words

TEXTS = ("Can I take these for pain?", "Do antibiotics work against viruses?", "What is gout?")
BUSY = bubbles.user(words.BUSY.partition("{")[0]).removesuffix("</p>")


def visit(client):
    """Send messages that carry this client's mark, three to a conversation, until time is up."""
    outcomes = []
    while time.monotonic() < end:
        tab, mine = ChatClient(http), []
        for text in TEXTS:
            text = f"{text} (ref {client}x{len(outcomes)})"
            start = time.monotonic()
            *_, last = tab.send(text)
            shown = [bubble["content"][0]["text"] for bubble in last["data"][0]]
            busy = BUSY in shown[-1]
            mine += [] if busy else [text]
            assert shown[: 2 * len(mine) : 2] == list(map(bubbles.user, mine)), "crossed"
            outcomes.append((text, None if busy else shown[-1], time.monotonic() - start))
            time.sleep(5 if busy else 0)
    return outcomes


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--clients", type=int, default=50)
parser.add_argument("--seconds", type=int, default=600)
options = parser.parse_args()
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]

with tempfile.TemporaryDirectory() as folder:
    # The queue is too short for all the clients, and the sets are small enough to get answers.
    flags = f"--port {port} --max-queue 24 --max-new-tokens 32 --alpha 0.4".split()
    server = subprocess.Popen(
        [Path(sys.executable).with_name("askfirst"), "chat", "--db", f"{folder}/log", *flags],
        env={"ASKFIRST_MODEL": "HuggingFaceTB/SmolLM2-135M-Instruct"} | os.environ,
        stdout=subprocess.PIPE,
    )
    try:
        server.stdout.readline()
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, limits=limits)
        end, memory = time.monotonic() + options.seconds, []
        with ThreadPoolExecutor(options.clients) as pool:
            visits = pool.map(visit, range(options.clients))
            for _ in range(10):
                time.sleep(options.seconds / 10)
                memory.append(psutil.Process(server.pid).memory_info().rss // 10**6)
            outcomes = [outcome for outcomes in visits for outcome in outcomes]
    finally:
        server.terminate()
        server.wait()
    with AuditLog(f"{folder}/log") as log:
        turns = list(log.turns())

served = {text: reply for text, reply, _ in outcomes if reply}
assert Counter(turn.messages[-1]["content"] for turn in turns) == Counter(list(served)), (
    "not logged once"
)
for turn in turns:
    shown = served[turn.messages[-1]["content"]]
    assert shown.startswith(bubbles.assistant(turn.reply, None, 0)), "another's reply"
    assert turn.turn_id in shown, "another's decision"
print(len(turns), "turns, each logged once:", dict(Counter((t.decision, t.status) for t in turns)))
for name, busy in (("served", False), ("busy", True)):
    if times := [seconds for _, reply, seconds in outcomes if (reply is None) == busy]:
        print(f"{name}: {len(times)}, median {median(times):.2f} s, most {max(times):.1f}")
print("Server memory in MB, at each tenth of the run:", memory)
