"""Puts the failures of torch and transformers into words."""

import torch


def describe(error: BaseException) -> str:
    """A library's error in one line."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "out of memory."
    return str(error).strip().partition("\n")[0] or type(error).__name__
