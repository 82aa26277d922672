"""The audit log at full size: `python benchmarks/audit_log.py`. Needs 4 GB of disk, and Linux."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from db import traffic
from db.postgres import temporary_postgres

from askfirst_db import AuditLog, Filter, chain, records
from askfirst_db.database import Database

FILTERS = {
    "no filter": Filter(),
    "one month": Filter(since=traffic.START, before=traffic.START + timedelta(30)),
    "decision and score": Filter(decision="abstain", min_score=0.45),
    "conversation": Filter(conversation="c5"),
    "thumbs down": Filter(helpful=False),
    "a common word": Filter(text="rash"),
    "a word that is nowhere": Filter(text="zolpidem"),
    "a model that is nowhere": Filter(model="qwen"),
}
# The kernel's own figure: `ru_maxrss` would start from this process's size.
MEASURED_COMMAND = """
import atexit, re, sys, time
from askfirst_ui.cli import main
def report():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
    print(f"  {sys.argv[2]}: {time.process_time():.1f} s of CPU, peak {peak} MB", file=sys.stderr)
atexit.register(report)
main()
"""


def writing(new_log: Callable[[], str]) -> None:
    target, start = new_log(), time.perf_counter()
    codes = traffic.write_at_once(target, processes=8, turns=10_000)
    seconds = time.perf_counter() - start
    with AuditLog(target) as log:
        print(f"  8 writers: {seconds:.1f} s, exit codes {codes}, {dict(log.stats().endings)},")
        print(f"    fault {log.verify().fault}")
    seen = traffic.write_and_kill(target := new_log(), kills=50)
    with AuditLog(target) as log:
        lost = seen - {entry.turn_id for entry in log.turns()}
        print(f"  50 kills: {len(seen)} turns shown, {len(lost)} lost, fault {log.verify().fault}")
    with AuditLog(new_log()) as log:
        logging_cost(log)


def logging_cost(log: AuditLog) -> None:
    turns = [traffic.make_turn(number, turn_id=uuid.uuid4().hex) for number in range(500)]
    timings, wall, cpu = traffic.timings(0), time.perf_counter(), time.process_time()
    for turn in turns:
        log.record(turn)
        log.finish(turn.turn_id, "done", traffic.REPLY, timings)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"  record and finish: {wall * 2:.2f} ms in all, {cpu * 2:.2f} ms of our CPU")


def build(target: str, count: int) -> None:
    """A year of turns, appended in large transactions."""
    kinds = [records.of_turn(traffic.make_turn(number)) for number in range(5003)]
    endings = [
        records.of_outcome("done", traffic.REPLY, traffic.timings(n), None) for n in range(997)
    ]
    thumbs = [records.of_event("feedback", {"helpful": up}) for up in (True, True, False)]
    start, step = records.microseconds(traffic.START), 365 * records.DAY // count

    def batch(numbers: range, seq: int) -> Iterator[records.Record]:
        for n in numbers:
            turn = kinds[n % len(kinds)]
            own = {"turn_id": f"t{n}", "conversation": f"c{n // 3}", "time": start + n * step}
            yield replace(turn, body=turn.body | own)
            following = [endings[n % len(endings)], *([] if n % 20 else [thumbs[n % 3]])]
            yield from (replace(r, body=r.body | {"turn": seq + 1}) for r in following)
            seq += 1 + len(following)

    with AuditLog(target) as log:
        traffic.describe(log)
    database = Database(target, create=False, timeout=60)
    for first in range(0, count, 10_000):
        with database.writing() as connection:
            numbers = range(first, min(first + 10_000, count))
            chain.append(connection, batch(numbers, chain.head(connection)[0]), keep_text=True)
    database.close()


def reading(target: str) -> None:
    from askfirst_ui.audit import page
    from askfirst_ui.audit.browse import PAGE_SIZE

    def overview(where: Filter) -> None:
        for figure in page.overview(log, where)[1:]:
            figure.to_json()

    def listing(where: Filter) -> None:
        list(log.turns(where, newest_first=True, limit=PAGE_SIZE + 1))

    with AuditLog(target) as log:
        for name, where in FILTERS.items():
            times = [median_seconds(partial(view, where)) for view in (overview, listing)]
            print(f"  {name}: overview {times[0]:.3f} s, page {times[1]:.3f} s")
        print(f"  what if: {median_seconds(lambda: page.what_if(log, Filter(), 0.4, 0.2)):.2f} s")
        logging_cost(log)


def streaming(target: str) -> None:
    commands = [
        subprocess.Popen(
            [sys.executable, "-c", MEASURED_COMMAND, "audit", name],
            env=os.environ | {"ASKFIRST_DB": target},
            stdout=subprocess.DEVNULL,
        )
        for name in ("verify", "export")
    ]
    print(f"  exit codes {[command.wait() for command in commands]}")


def median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["writing", "reading"])
    parser.add_argument("--turns", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--folder", help="Keep the large logs here, and reuse those that are.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.part != "reading":
            print("SQLite")
            writing(lambda: f"{tempfile.mkdtemp(dir=folder)}/log")
            with temporary_postgres() as server:
                print("PostgreSQL")
                writing(server.new_database)
                print("PostgreSQL, not waiting for syncs")
                with AuditLog(f"{server.new_database()}?options=-csynchronous_commit%3Doff") as log:
                    logging_cost(log)
        for count in arguments.turns if arguments.part != "writing" else []:
            path = Path(arguments.folder or folder, f"{count}.sqlite3")
            if not path.exists():
                build(str(path), count)
            print(f"SQLite, {count:,} turns, {path.stat().st_size / 1e6:,.0f} MB")
            reading(str(path))
            streaming(str(path))


if __name__ == "__main__":
    main()
