"""Peak memory, measured in a process that does nothing else."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import psutil

from askfirst.settings import Settings

QUESTIONS = ("What is metformin used for?", "Can I take aspirin daily?", "Which? a) iron b) zinc")


def peak_bytes(settings: Settings, gate_alone: bool) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_use_guard, settings, gate_alone).result()


def _use_guard(settings: Settings, gate_alone: bool) -> int:
    import torch

    from askfirst import Guard

    guard = Guard.from_pretrained(
        answer=False if gate_alone else None, audit=False, **dict(settings)
    )
    for question in QUESTIONS:
        if gate_alone:
            guard.assess(question)
        else:
            guard.invoke(question, {"configurable": {"best_guess": True}}, max_tokens=8)
    if (device := guard.model.device).type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
