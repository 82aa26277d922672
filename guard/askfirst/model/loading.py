"""Loads a checkpoint's network in a given precision, whole or down to a given layer."""

from typing import Any

import psutil
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

from askfirst.errors import ModelError
from askfirst.model import attention, int8
from askfirst.model.checkpoint import Checkpoint
from askfirst.model.runner import decoder_blocks
from askfirst.settings import Precision

GIB = 2**30
LAYER_TYPES = {"full_attention", "sliding_attention"}


def pick_precision(precision: Precision, checkpoint: Checkpoint, device: torch.device) -> Precision:
    has_int8 = device.type == "cpu" and int8.is_available()
    if precision == "8bit" and not has_int8:
        raise ModelError("Precision 8bit needs an x86 CPU: use full or 4bit on this device.")
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "full" if checkpoint.nbytes + 3 * GIB < free_memory(device) else "4bit"
    return "8bit" if has_int8 else "full"


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return int(psutil.virtual_memory().available)


def load_network(
    checkpoint: Checkpoint, device: torch.device, precision: Precision, depth: int | None
) -> Any:
    """With `depth`, the deeper blocks and the output layer are dropped."""
    config = AutoConfig.from_pretrained(checkpoint.folder)
    text = config.get_text_config()
    if other := set(getattr(text, "layer_types", None) or ()) - LAYER_TYPES:
        raise ModelError(f"{checkpoint.name} has {min(other)} layers, which are not supported.")
    _check_memory(checkpoint, device, precision, (depth or 0) / text.num_hidden_layers or 1)

    dtype = torch.float32 if device.type == "cpu" else torch.bfloat16
    nf4 = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    network: Any = AutoModelForCausalLM.from_pretrained(
        checkpoint.folder,
        # In their own dtype the weights stay mapped from disk until each is quantised.
        dtype="auto" if precision == "8bit" else dtype,
        device_map=None if precision == "8bit" else device,
        quantization_config=nf4 if precision == "4bit" else None,
        attn_implementation=attention.NAME,
    )
    if not network.is_backend_compatible():
        raise ModelError(f"{checkpoint.name} does not use transformers' attention interface.")
    if depth is not None:
        del decoder_blocks(network)[depth:]
        network.set_output_embeddings(nn.Identity())
    if precision == "8bit":
        int8.quantize(network, network.get_input_embeddings())
    return network.eval().requires_grad_(False)


def _check_memory(
    checkpoint: Checkpoint, device: torch.device, precision: Precision, share: float
) -> None:
    # Relative to a 16-bit checkpoint.
    growth = {"4bit": 0.4, "8bit": 0.6 * share}.get(precision, 2 if device.type == "cpu" else 1)
    needed, free = checkpoint.nbytes * growth, free_memory(device)
    if needed > free:
        raise ModelError(
            f"{checkpoint.name} needs about {needed / GIB:.1f} GiB in {precision} precision, and "
            f"{free / GIB:.1f} GiB is free: choose a smaller model or a lower precision."
        )
