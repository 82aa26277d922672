"""Our side of transformers' attention interface. A batch's layout decides what each token sees."""

from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend
from transformers import AttentionInterface

NAME = "askfirst"
# Not cuDNN's: it plans anew for each shape, and has given corrupt output (pytorch/pytorch#193893).
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Layout(Protocol):
    def attend(
        self, layer: int, query: Tensor, key: Tensor, value: Tensor, window: int | None, **how: Any
    ) -> Tensor:
        """From (rows, heads, tokens, head size) to (rows, tokens, heads, head size)."""


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    layout: Layout,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    how = {"scale": scaling or query.shape[-1] ** -0.5, "softcap": softcap}
    return layout.attend(module.layer_idx, query, key, value, sliding_window, **how), None


def bias_of(queries: Tensor, keys: Tensor, window: int | None, dtype: torch.dtype) -> Tensor:
    """From positions to what is added to the logits: 0 where a query sees a key, else -inf."""
    distance = queries[..., :, None] - keys[..., None, :]
    hidden = distance < 0
    if window is not None:
        hidden |= distance >= window
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)


def weigh(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    bias: Tensor,
    *,
    scale: float,
    softcap: float | None,
) -> Tensor:
    """Attention, as (rows, tokens, heads, head size).

    Heads that share a key become more queries of one head, and `bias` has a line for each. A key is
    then read once, and with a mask, CUDA's fused kernels take no grouped heads anyway.
    """
    rows, _, tokens, size = query.shape
    folded = query.reshape(rows, keys.shape[1], -1, size)
    if softcap is None:
        output = nn.functional.scaled_dot_product_attention(folded, keys, values, bias, scale=scale)
    else:  # Gemma 2 caps its attention logits, which the fused kernels cannot do
        logits = folded @ keys.mT * scale
        output = ((logits / softcap).tanh() * softcap + bias).softmax(-1) @ values
    return torch.unflatten(output, 2, (-1, tokens)).permute(0, 3, 1, 2, 4).flatten(2, 3)


AttentionInterface.register(NAME, attend)
