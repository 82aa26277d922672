"""The CPU's kernels for 8-bit weights. Each takes (outputs, inputs) weights and a scale a row."""

import os
import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn

# oneDNN compiles a kernel for each number of rows, and by default keeps 1,024: nearly 500 MB.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")

Product = Callable[[Tensor], Tensor]

FEW_ROWS = 16


def has_integers() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


def on_integers(weight: Tensor, scales: Tensor, zero: int) -> Product:
    """For contiguous rows of bytes, in which `zero` stands for 0."""
    onednn = torch.ops.onednn
    outputs = len(weight)
    zeros = torch.zeros(outputs, dtype=torch.long)
    # As a bias it is computed once. Given a zero point, oneDNN sums the weights at every call.
    sums = torch.cat([part.sum(1, dtype=torch.int32) for part in weight.split(256)])
    bias = -zero * sums * scales
    as_floats: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        packed = onednn.qlinear_prepack(weight, None)
        return lambda rows: onednn.qlinear_pointwise(
            rows, 1.0, 0, packed, scales, zeros, bias, *as_floats
        )

    # On AVX2, oneDNN's matrix product packs the weights anew at every call. Its convolution does
    # not, so the rows go through as a line of pixels: seven times as fast for one token.
    pointwise = ([1, 1], [0, 0], [1, 1], 1)
    packed = onednn.qconv_prepack(weight[..., None, None], scales, 1.0, 0, *pointwise, None)

    def convolve(rows: Tensor) -> Tensor:
        count, width = rows.shape
        pixels = rows.as_strided((1, width, 1, count), (count * width, 1, count * width, width))
        result: Tensor = onednn.qconv_pointwise(
            pixels, 1.0, 0, packed, scales, zeros, bias, *pointwise, *as_floats
        )
        return result.as_strided((count, outputs), (outputs, 1))

    return convolve


def on_floats(weight: Tensor, scales: Tensor) -> Product:
    """For rows of floats, on any CPU."""

    def multiply(rows: Tensor) -> Tensor:
        if len(rows) <= FEW_ROWS:
            return torch._weight_int8pack_mm(rows, weight, scales)
        parts = [nn.functional.linear(rows, part.float()) for part in weight.split(1024)]
        return torch.cat(parts, dim=1).mul_(scales)

    return multiply
