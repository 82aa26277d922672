"""One conversation moves between two guards that share a PostgreSQL log and an answer server.

`python benchmarks/replicas.py URL MODEL`, with an OpenAI-compatible server at URL.
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from subprocess import run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from db.postgres import temporary_postgres

from askfirst.data.examples import CORPUS
from askfirst_db import AuditLog

TURNS = (
    "Can I take this for my headache?",
    "Plain paracetamol, one 500 mg tablet. I'm 32 and healthy, and have taken nothing else.",
    "Do antibiotics work against viruses?",
    "Thanks!",
)


def start(settings):
    global guard
    from askfirst import Guard

    guard = Guard.from_pretrained(**settings)


def reply(history):
    message = guard.invoke(history, {"configurable": {"conversation_id": "visit"}}, max_tokens=30)
    return message.text, message.response_metadata["askfirst"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, temporary_postgres() as postgres:
        database = postgres.new_database()
        shared = {"answer_url": sys.argv[1], "answer_model": sys.argv[2], "profile": f"{folder}/p"}
        lines = (CORPUS / "sets/patients.jsonl").read_text().splitlines()
        questions = Path(folder, "questions.jsonl")
        questions.write_text("\n".join([line for line in lines if '"yes_no"' in line][::12]))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in shared.items()]
        command = Path(sys.executable).with_name("askfirst")
        run([command, "calibrate", questions, "--alpha=0.2", *flags], check=True)

        settings = shared | {"db": database, "alpha": 0.2}
        spawn, history = multiprocessing.get_context("spawn"), []
        replicas = [ProcessPoolExecutor(1, spawn, start, (settings,)) for _ in range(2)]
        for number, text in enumerate(TURNS):
            history.append(("user", text))
            said, facts = replicas[number % 2].submit(reply, history).result()
            history.append(("assistant", said))
            print(f"replica {number % 2}: {facts['decision']} {facts['prediction_set']} {said!r}")
        for replica in replicas:
            replica.shutdown()
        with AuditLog(database) as log:
            print([(turn.conversation, turn.status) for turn in log.turns()], log.verify())
