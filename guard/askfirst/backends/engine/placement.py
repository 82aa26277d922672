"""Decides where and how precisely a model runs, from its configuration, before its download."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import psutil
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM

from askfirst.backends.engine import kernels
from askfirst.backends.engine.checkpoint import fetch
from askfirst.backends.engine.faults import describe
from askfirst.errors import ModelError
from askfirst.settings import DEFAULT_MODEL, Precision, Settings

logger = logging.getLogger("askfirst")

CPU = torch.device("cpu")
GIB = 2**30
INT8 = ("8bit", "8bit-fast")
WORKING = {"full": 3 * GIB, "4bit": 3 * GIB // 2}
"""GPU memory for caches and activations. `auto` wants more before it takes the dearer precision."""
LAYER_TYPES = {"full_attention", "sliding_attention"}


class _Unfit(ModelError):
    """The device cannot run the model, though another might."""


@dataclass(frozen=True)
class Size:
    """A model's parameters."""

    blocks: int
    """In the blocks' linear layers, which can be quantised."""
    others: int
    depth: int
    width: int

    @classmethod
    def of(cls, model: str) -> "Size":
        folder = fetch(model, ["config.json"])
        try:
            config = AutoConfig.from_pretrained(folder)
            with torch.device("meta"):
                network: Any = AutoModelForCausalLM.from_config(config)
        except Exception as error:
            raise ModelError(f"Model {model} could not be loaded: {describe(error)}") from None
        text = config.get_text_config()
        if other := set(getattr(text, "layer_types", None) or ()) - LAYER_TYPES:
            raise ModelError(f"{model} has {min(other)} layers, which are not supported.")
        linears = (m for m in network.get_decoder().modules() if isinstance(m, nn.Linear))
        blocks = sum(linear.weight.numel() for linear in linears)
        return cls(
            blocks, network.num_parameters() - blocks, text.num_hidden_layers, text.hidden_size
        )


@dataclass(frozen=True)
class Placement:
    model: str
    size: Size
    device: torch.device
    precision: Precision
    dtype: torch.dtype
    """Of the arithmetic, and of the weights that are not quantised."""

    def weight_bytes(self, depth: int | None = None) -> float:
        blocks, others = self.size.blocks, self.size.others
        if self.precision in INT8:  # the one loader that never reads the blocks that it drops
            share = 1 if depth is None else depth / self.size.depth
            return blocks * share + others * 2
        each = 0.5625 if self.precision == "4bit" else self.dtype.itemsize
        return blocks * each + others * self.dtype.itemsize

    def as_fitted(self, fitted: str, settings: Settings) -> "Placement":
        """Not every model keeps its probabilities in 8bit-fast, so `auto` follows the profile."""
        is_open = settings.precision == "auto" and self.precision == "8bit"
        if is_open and fitted == "8bit-fast" and kernels.has_integers():
            return replace(self, precision="8bit-fast")
        return self

    def check_room(self, depth: int | None = None) -> None:
        needed, free = self.weight_bytes(depth), free_memory(self.device)
        if self.device.type == "cuda":
            needed += min(WORKING.values())
        if needed > free:
            raise _Unfit(
                f"{self.model} needs about {needed / GIB:.1f} GiB on {self.device} in "
                f"{self.precision} precision, and {free / GIB:.1f} GiB is free."
            )


def place(settings: Settings, whole: bool = True) -> Placement:
    """Only settings that are `auto` may give way. Unless `whole`, only a gate is wanted."""
    model = DEFAULT_MODEL if settings.model == "auto" else settings.model
    device = pick_device(settings.device)
    if device.type == "cuda":
        try:
            return _on_card(model, settings, device)
        except _Unfit as error:
            if settings.device != "auto":
                raise
            logger.warning("%s Using the CPU.", error)
            device = CPU
    return _off_card(model, settings, device, whole)


def pick_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or CPU
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ModelError(f"Device {name} is not a torch device: use cpu, mps or cuda.") from None
    if device.type != "cpu" and (accelerator is None or accelerator.type != device.type):
        raise ModelError(f"Device {name} is not available on this machine.")
    return device


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def card_dtype(device: torch.device) -> torch.dtype:
    """Run one kernel, since a build of torch may have none for this card."""
    try:
        torch.ones(1, device=device).item()
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    except RuntimeError as error:
        raise _Unfit(f"The GPU cannot be used: {describe(error).rstrip('.')}.") from None
    return torch.bfloat16 if native else torch.float16


def _on_card(model: str, settings: Settings, device: torch.device) -> Placement:
    if settings.precision in INT8:
        raise _Unfit(f"Precision {settings.precision} is for CPUs.")
    dtype = card_dtype(device)
    full = Placement(model, Size.of(model), device, "full", dtype)
    needed, free = full.weight_bytes() + WORKING["full"], free_memory(device)
    squeezed = settings.precision == "auto" and needed > free
    placement = (
        replace(full, precision="4bit") if squeezed or settings.precision == "4bit" else full
    )
    placement.check_room()
    if squeezed:
        logger.warning(
            "%s needs %.1f GiB in full precision, and the GPU has %.1f GiB free. Using NF4.",
            *(model, needed / GIB, free / GIB),
        )
    if dtype == torch.float16:
        logger.warning("This GPU has no bfloat16. Using float16.")
    return placement


def _off_card(model: str, settings: Settings, device: torch.device, whole: bool) -> Placement:
    precision, on_cpu = settings.precision, device.type == "cpu"
    if precision in INT8 and not on_cpu:
        raise ModelError(f"Precision {precision} is for CPUs: use full or 4bit on this device.")
    if precision == "8bit-fast" and not kernels.has_integers():
        raise ModelError("Precision 8bit-fast needs an x86 CPU: use 8bit on this one.")
    if precision == "auto":
        precision = "8bit" if on_cpu else "full"
    dtype = torch.float32 if on_cpu else torch.bfloat16
    placement = Placement(model, Size.of(model), device, precision, dtype)
    placement.check_room(None if whole else 1)
    return placement
