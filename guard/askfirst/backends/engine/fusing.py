"""Fewer, larger kernels for the Llama family. Each small one costs as much as a read of several
megabytes of weights.

Only `forward` is replaced. The modules stay, so `plain_twin` can share their weights.
"""

import copy
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from askfirst.backends.engine.attention import attend
from askfirst.backends.engine.forward import decoder_blocks

FAMILY = ("llama", "qwen2", "smollm3")

Project = Callable[[Tensor], Tensor]


@torch.no_grad()
def fuse(network: Any, merge: Callable[[Any, Sequence[str]], Project]) -> None:
    """`merge` makes one product of a module's named layers, which have the same input."""
    # A checkpoint that comes quantised may be stored in any form.
    stored = getattr(network, "hf_quantizer", None)
    if network.config.model_type not in FAMILY or (stored and stored.pre_quantized):
        return
    decoder = network.get_decoder()
    decoder.rotary_emb.forward = partial(_angles, decoder.rotary_emb.forward)
    norms = [decoder.norm]
    for block in decoder_blocks(network):
        attention: Any = block.self_attn
        mlp: Any = block.mlp
        project = merge(attention, ("q_proj", "k_proj", "v_proj"))
        attention.forward = partial(_attention, attention, project)
        mlp.forward = partial(_mlp, mlp, merge(mlp, ("gate_proj", "up_proj")))
        norms += [block.input_layernorm, block.post_attention_layernorm]
    for norm in norms:
        norm.forward = partial(
            nn.functional.rms_norm,
            normalized_shape=norm.weight.shape,
            weight=norm.weight,
            eps=norm.variance_epsilon,
        )


def plain_twin(network: Any, attention: str) -> Any:
    """The network as transformers alone runs it, on the very same weights."""
    shared = [*network.parameters(), *network.buffers()]
    for module in network.modules():
        for name, value in vars(module).items():
            if isinstance(value, Tensor) or name in ("forward", "quant_state"):
                shared.append(value)
    twin = copy.deepcopy(network, {id(value): value for value in shared})
    for module in twin.modules():
        vars(module).pop("forward", None)
    twin.set_attn_implementation(attention)
    return twin


def share(module: Any, names: Sequence[str]) -> Project:
    """Merge float or NF4 layers, whose own weights become views of the merged one."""
    linears = [getattr(module, name) for name in names]
    weight = _join([linear.weight for linear in linears])
    bias = None if linears[0].bias is None else _join([linear.bias for linear in linears])
    if type(linears[0]) is nn.Linear:
        return partial(nn.functional.linear, weight=weight, bias=bias)

    bitsandbytes = importlib.import_module("bitsandbytes")  # slow, and needed only for NF4

    states = [linear.weight.quant_state for linear in linears]
    state = copy.copy(states[0])
    state.absmax = _join([part.absmax for part in states])
    state.shape = torch.Size([sum(part.shape[0] for part in states), state.shape[1]])
    return partial(bitsandbytes.matmul_4bit, B=weight, quant_state=state, bias=bias)


def _join(parts: Sequence[Tensor]) -> Tensor:
    """Concatenate, and turn the parts into views of the result."""
    whole = torch.cat([part.data for part in parts])
    for part, view in zip(parts, whole.split([len(part) for part in parts]), strict=True):
        part.data = view
    return whole


def _angles(rotary: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """Cosines and sines as (rows, tokens, 1, 2, half a head), with the rotation's sign put in."""
    cos, sin = (part.unflatten(-1, (1, 2, -1)) for part in rotary(*args, **kwargs))
    sin[..., 0, :].neg_()
    return cos, sin


def _mlp(module: Any, project: Project, inputs: Tensor) -> Any:
    gate, up = project(inputs).chunk(2, dim=-1)
    return module.down_proj(module.act_fn(gate).mul_(up))


def _attention(
    module: Any,
    project: Project,
    hidden_states: Tensor,
    position_embeddings: tuple[Tensor, Tensor],
    layout: Any,
    **_: Any,
) -> tuple[Tensor, None]:
    heads, shared = module.config.num_attention_heads, module.config.num_key_value_heads
    projected = project(hidden_states).unflatten(-1, (-1, module.head_dim))
    turned, value = projected.split([heads + shared, shared], dim=2)
    if getattr(module, "use_rope", True):
        cos, sin = position_embeddings
        halves = turned.unflatten(-1, (2, -1))
        turned = torch.addcmul(halves * cos, halves.flip(-2), sin).flatten(-2)
    query, key = turned.transpose(1, 2).split([heads, shared], dim=1)
    window = getattr(module, "sliding_window", None)
    output, _weights = attend(
        *(module, query, key, value.transpose(1, 2), None),
        layout=layout,
        scaling=module.scaling,
        sliding_window=window,
    )
    return module.o_proj(output.flatten(2)), None
