"""Linear layers with 8-bit weights, for x86 CPUs.

Integer kernels are the fast ones on a CPU, but rounding activations to 8 bits ruins a language
model. So each activation is rounded to 14 bits and sent through the kernel as two 7-bit digits.
Seven bits also keep AVX2's 16-bit partial sums from saturating, so every CPU gets the same result.
"""

import ctypes
import mmap
import os
import platform
import sys
from typing import Any

import torch
from torch import Tensor, nn

# oneDNN compiles a kernel for each number of rows, and by default keeps 1,024: nearly 500 MB.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")

BASE = 128
ZERO = 64
LARGEST = BASE * (ZERO - 1) + ZERO - 1


def is_available() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        least, most = linear.weight.amin(1), linear.weight.amax(1)
        self.scales = torch.maximum(-least, most).float().clamp_(min=1e-12) / 127
        weight = torch.empty(linear.weight.shape, dtype=torch.int8)
        buffer = torch.empty(256, linear.in_features)  # small enough for the CPU's cache
        for start in range(0, len(weight), len(buffer)):
            rows = slice(start, start + len(buffer))
            block = buffer[: len(weight[rows])].copy_(linear.weight[rows])
            weight[rows] = block.div_(self.scales[rows, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self.zeros = torch.zeros(linear.out_features, dtype=torch.long)
        self.bias = None if linear.bias is None else linear.bias.detach().float()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        step = rows.abs().amax(1, keepdim=True).clamp_(min=1e-12).div_(LARGEST)
        whole = (rows / step).add_(BASE * ZERO + ZERO + 0.5).to(torch.int16)
        digits = torch.cat([whole >> 7, whole & (BASE - 1)]).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            digits, 1.0, ZERO, self.packed, self.scales, self.zeros, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        high, low = products.chunk(2)
        outputs: Tensor = low.add_(high, alpha=BASE).mul_(step)
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)


@torch.no_grad()
def quantize(network: nn.Module, embedding: nn.Module) -> None:
    """Swap every linear layer for an `Int8Linear`, and compute the rest in float32."""
    for name in [name for name, m in network.named_modules() if isinstance(m, nn.Linear)]:
        linear: Any = network.get_submodule(name)
        network.set_submodule(name, Int8Linear(linear))
        if linear.weight is not embedding.weight:
            _release(linear.weight)
    for parameter in network.parameters():
        if parameter is not embedding.weight:
            parameter.data = parameter.data.float()
    embedding.register_forward_hook(lambda _module, _inputs, output: output.float())


def _release(weight: Tensor) -> None:
    """Give a spent weight's pages back; the checkpoint's mapping would hold them all to the end."""
    if sys.platform == "linux":
        skipped = -weight.data_ptr() % mmap.PAGESIZE
        length = max(weight.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(weight.data_ptr() + skipped)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(length), mmap.MADV_DONTNEED)
