"""Every GPU test and benchmark, with no download: `python benchmarks/gpu_check.py REPORT.json`.

With no GPU it takes the same steps on tiny shapes, and its speeds mean nothing.
"""

import json
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from xml.etree import ElementTree

import torch
import transformers
from random_models import TINY, make_model

from askfirst import AskfirstError, Guard, Settings
from askfirst.assembly import assemble
from askfirst.backends.engine import loading
from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.template import Template
from askfirst.digests import digest
from askfirst.profiles import recipe
from askfirst.profiles.head import Head, layers_of
from askfirst.profiles.profile import Manifest, Profile
from askfirst.training.sets import calibrate, read_answered
from askfirst.training.states import HEADS
from askfirst_ui.bench.measures import Bench

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
SHAPES = {
    "Qwen2.5-7B": {
        "architecture": "qwen2", "hidden_size": 3584, "intermediate_size": 18944,
        "num_hidden_layers": 28, "num_attention_heads": 28, "num_key_value_heads": 4,
        "vocab_size": 152064,
    },
    "SmolLM3-3B": {
        "architecture": "smollm3", "hidden_size": 2048, "intermediate_size": 11008,
        "num_hidden_layers": 36, "num_attention_heads": 16, "num_key_value_heads": 4,
        "vocab_size": 128256, "tie_word_embeddings": True,
    },
} if GPU else {"tiny": {"architecture": "qwen2", **TINY}}  # fmt: skip
GATE_DEPTHS = (9 / 28, 19 / 24)
"""As shares of the model's: the first paper's layer, and that of the deepest profile we ship."""
RUNS = 5 if GPU else 1
LONG = 3900 if GPU else 300


def run_tests(folder):
    results = folder / "tests.xml"
    command = [sys.executable, "-m", "pytest", "-q", "tests/gpu", f"--junitxml={results}"]
    command += ["-o", "junit_family=legacy"]
    status = subprocess.run(command, cwd=Path(__file__).parents[1]).returncode
    outcomes, figures = {"passed": [], "failure": [], "error": [], "skipped": []}, {}
    for case in ElementTree.parse(results).iter("testcase"):
        outcome = next((child.tag for child in case if child.tag in outcomes), "passed")
        outcomes[outcome].append(case.get("name"))
        for figure in case.iter("property"):
            figures[f"{case.get('name')}: {figure.get('name')}"] = float(figure.get("value"))
    return {"ok": status == 0, **outcomes, "figures": figures}


def gate_heads(config, share):
    """Heads of the real size, which find every turn clear."""
    deepest = max(1, round(share * config.num_hidden_layers))
    layers = tuple(layer for layer in (deepest - 4, deepest - 2, deepest) if layer > 0)
    weight = torch.randn(len(layers), 2, config.hidden_size, 1) / 1e6
    head = Head(layers, weight, torch.tensor([-5.0]))
    return {key: value for name in HEADS for key, value in head.tensors(f"gate.{name}").items()}


def write_profile(settings):
    checkpoint = Checkpoint.find(settings.model)
    template = Template(transformers.AutoTokenizer.from_pretrained(checkpoint.folder))
    manifest = Manifest(
        model=checkpoint.name, revision=checkpoint.revision(), precision=settings.precision,
        gate=recipe.GATE, sets=recipe.SETS, prompt=digest(*template.around(recipe.GATE.prompt)),
        data=[], layer_aurocs={}, validation={}, validation_au_scores=[],
    )  # fmt: skip
    config = transformers.AutoConfig.from_pretrained(checkpoint.folder)
    Profile(manifest, gate_heads(config, GATE_DEPTHS[-1])).save(settings.profile)


def measure(settings):
    loading.PADDED_DEVICES.add(DEVICE)
    logging.getLogger("askfirst").addFilter(lambda record: "certify" not in record.msg)
    write_profile(settings)
    started = time.perf_counter()
    guard = Guard(*assemble(settings, updating=True))
    model = guard.model
    figures = {"start_seconds": time.perf_counter() - started}
    questions = random.Random(0).sample(read_answered(), 200)
    profile = calibrate(guard.profile, guard.answerer, questions)
    bench = Bench(replace(guard, profile=profile), RUNS, seed=0)
    results = [bench.decoding(), bench.together(min(RUNS, 3))]
    if GPU:
        figures["peak_gib"] = torch.cuda.max_memory_reserved() / 2**30
    # 64 new tokens with the end of the prompt, whose start we have cached and the baseline has not.
    tokens = 64 - len(bench.reader.frame.tail) - 4
    for share in GATE_DEPTHS:
        tensors = profile.tensors | gate_heads(model.network.config, share)
        bench.guard = replace(bench.guard, profile=replace(profile, tensors=tensors))
        deepest = layers_of(bench.guard.profile.heads("gate"))[-1]
        title = f"assess, 64 tokens, to layer {deepest} of {model.depth}"
        results.append(replace(bench.assess(tokens, 10 * RUNS), measure=title))
    results += [bench.assess(300, 4 * RUNS), bench.decoding(after=LONG)]
    graphs = model.runner.batcher.graphs
    return figures | {
        "ok": graphs.capturing == GPU,
        "graphs": len(graphs),
        "baseline": bench.baseline.dtypes,
        "results": [asdict(result) | {"speedup": result.speedup} for result in results],
    }


def run_benchmark(settings):
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure, settings).result()
        except AskfirstError as error:
            return {"ok": "GiB is free" in str(error), "not run": str(error), "results": []}


def main(destination):
    started = time.perf_counter()
    report = {
        "gpu": torch.cuda.get_device_name() if GPU else None,
        "note": "Random weights." if GPU else "No GPU: tiny shapes on the CPU, as a test.",
        "versions": {module.__name__: module.__version__ for module in (torch, transformers)},
        "speed": {},
    }
    print(report["gpu"] or "", report["note"], flush=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        os.environ |= {"HF_HUB_OFFLINE": "1", "XDG_DATA_HOME": name, "XDG_CACHE_HOME": name}
        report["tests"] = run_tests(work)
        for shape, sizes in SHAPES.items():
            folder = make_model(work / shape, device=DEVICE, **sizes)
            for precision in ("full", "4bit"):
                settings = Settings(
                    model=str(folder), precision=precision, device=DEVICE, answer_url=None,
                    profile=folder / precision, db=str(work / "log"),
                )  # fmt: skip
                found = report["speed"][f"{shape}, {precision}"] = run_benchmark(settings)
                print(f"{shape}, {precision}:", {k: v for k, v in found.items() if k != "results"})
                for row in found["results"]:
                    line = "  {measure}: {median:.2f} ms against {theirs:.2f}, {speedup:.2f}x"
                    times = {"median": row["median"] * 1e3, "theirs": row["baseline_median"] * 1e3}
                    print(line.format(**row | times), flush=True)
    report["ok"] = all(part["ok"] for part in (report["tests"], *report["speed"].values()))
    report["seconds"] = round(time.perf_counter() - started)
    destination.write_text(json.dumps(report, indent=1))
    print(f"{'Passed' if report['ok'] else 'FAILED'} in {report['seconds']} s: {destination}")
    return report["ok"]


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
