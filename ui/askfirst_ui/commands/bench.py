"""`askfirst bench`."""

import contextlib
import itertools
import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from askfirst.settings import Settings
from askfirst_ui.flags import MODEL, AsJson, Seed, with_settings


@with_settings(*MODEL)
def bench(
    settings: Settings,
    runs: Annotated[int, typer.Option(min=1, max=30, help="Repeats of each measure.")] = 5,
    messages: Annotated[int, typer.Option(min=1, help="Messages for `score`.")] = 1000,
    gate_only: Annotated[bool, typer.Option(help="Time nothing but the gate.")] = False,
    gguf: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="The same model for llama.cpp, to time too."
        ),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time the guard on this hardware, beside plain transformers."""
    from askfirst_ui.bench.memory import peak_bytes

    settings = settings.model_copy(update={"answer_url": None, "login": None})
    # First, while this process is small: a child's peak starts from its parent's size.
    peaks = {"gate alone": peak_bytes(settings, gate_alone=True)}
    if not gate_only:
        peaks["whole guard"] = peak_bytes(settings, gate_alone=False)

    from askfirst import Guard
    from askfirst.backends.engine.runner import WORKER
    from askfirst_ui.bench.measures import Bench
    from askfirst_ui.bench.peer import Peer

    peer = WORKER.submit(Peer, gguf).result() if gguf else None
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        guard = Guard.from_pretrained(audit=Path(folder, "log"), **dict(settings))
        work = Bench(guard, runs, seed)
        stages = [work.gate(messages)] + ([] if gate_only else [work.answers(), work.web()])
        if peer:
            stages.append(work.against(peer))
        results = []
        for result in itertools.chain(*stages):
            print(f"Timed {result.measure}: {result.speedup:.2f}x")
            results.append(result)

    dtypes = work.baseline.dtypes
    if as_json:
        rows = [asdict(result) | {"speedup": result.speedup} for result in results]
        print(json.dumps({"results": rows, "peak_bytes": peaks, "baseline": dtypes}))
        return
    table = Table("Measure", "n", "Median ms", "p95", "Baseline", "p95", "Speed-up")
    for r in results:
        times = (f"{t * 1000:,.1f}" for t in (r.median, r.p95, r.baseline_median, r.baseline_p95))
        table.add_row(r.measure, str(r.runs), *times, f"{r.speedup:.2f}x")
    Console().print(table)
    print("Peak memory:", ", ".join(f"{size / 1e9:.2f} GB {name}" for name, size in peaks.items()))
    print("Baseline:", ", ".join(f"{dtype} for {work}" for work, dtype in dtypes.items()))
