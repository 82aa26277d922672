"""Loads a checkpoint's network as it was placed, whole or down to a given layer."""

from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from askfirst.backends.engine import attention, int8
from askfirst.backends.engine.checkpoint import Checkpoint
from askfirst.backends.engine.context import Slot
from askfirst.backends.engine.forward import Batcher, decoder_blocks
from askfirst.backends.engine.fusing import fuse, share
from askfirst.backends.engine.packed import PackedBatcher
from askfirst.backends.engine.padded import PaddedBatcher
from askfirst.backends.engine.placement import INT8, Placement, free_memory
from askfirst.backends.engine.runner import Runner
from askfirst.errors import ModelError

PADDED_DEVICES = {"cuda"}
STATIC_SHARE = 8
"""The static cache may take one part in this many of the memory that the weights leave."""


def load_network(checkpoint: Checkpoint, placement: Placement, depth: int | None) -> Any:
    """With `depth`, the deeper blocks and the output layer are dropped."""
    placement.check_room(depth)
    precision = placement.precision
    nf4 = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=placement.dtype
    )
    network: Any = AutoModelForCausalLM.from_pretrained(
        checkpoint.folder,
        # In their own dtype the weights stay mapped from disk until each is quantised.
        dtype="auto" if precision in INT8 else placement.dtype,
        device_map=None if precision in INT8 else placement.device,
        quantization_config=nf4 if precision == "4bit" else None,
        attn_implementation=attention.NAME,
        use_kernels=False,  # on a GPU it would fetch code from the hub, and fail offline
    )
    if not network.is_backend_compatible():
        raise ModelError(f"{checkpoint.name} does not use transformers' attention interface.")
    if depth is not None:
        del decoder_blocks(network)[depth:]
        network.set_output_embeddings(nn.Identity())
    if precision in INT8:
        int8.quantize(network, precision)
    return network.eval().requires_grad_(False)


def make_runner(network: Any, placement: Placement, max_tokens: int) -> Runner:
    config, device = network.config.get_text_config(), placement.device
    batcher: Batcher
    if device.type in PADDED_DEVICES:
        fuse(network, share)
        slot = Slot.of(config, placement.dtype, device)
        batcher = PaddedBatcher(network, slot, max_tokens, free_memory(device) // STATIC_SHARE)
    else:
        # Beside the rounding of the weights, that of a 16-bit cache is nothing.
        halved = placement.dtype == torch.float32 and placement.precision != "full"
        slot = Slot.of(config, torch.float16 if halved else placement.dtype, device)
        batcher = PackedBatcher(network, exact=placement.precision == "8bit-fast")
    return Runner(batcher, slot, len(decoder_blocks(network)))
