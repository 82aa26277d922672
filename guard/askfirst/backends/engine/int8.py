"""Linear layers with 8-bit weights, for CPUs.

Integer kernels are the fast ones, but rounding activations to 8 bits ruins a language model, since
a few channels are huge. There are two ways round that. AVX2 adds each two neighbouring products in
16 bits, and both ways stay within that, so every x86 CPU gets the same sums.
"""

import ctypes
import functools
import math
import mmap
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from askfirst.backends.engine import fusing, kernels

BASE = 128
ZERO = 64
LARGEST = BASE * (ZERO - 1) + ZERO - 1
NOTHING, MIDDLE = torch.tensor(0.0), torch.tensor(BASE + 0.5)
PAGE_OUT = 21
"""Linux's MADV_PAGEOUT, which Python does not name."""
WIDEST_BLOCK = 2048
"""Float32 holds a sum of this many 14-bit numbers exactly."""


class Int8Linear(nn.Module):
    """One or more linear layers on the same input, with their outputs side by side.

    Each activation is rounded to 14 bits, and goes through the kernel as two 7-bit digits.
    """

    def __init__(self, *linears: nn.Linear) -> None:
        super().__init__()
        self.product = self._prepare([linear.weight for linear in linears])
        biases = [linear.bias.detach().float() for linear in linears if linear.bias is not None]
        self.bias = torch.cat(biases) if biases else None

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self._multiply(inputs.reshape(-1, inputs.shape[-1]).contiguous())
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)

    def _prepare(self, weights: Sequence[Tensor]) -> kernels.Product:
        return kernels.on_integers(*_rounded(weights), ZERO)

    def _multiply(self, rows: Tensor) -> Tensor:
        step = _peak(rows).div_(LARGEST)
        whole = (rows / step).add_(BASE * ZERO + ZERO + 0.5).to(torch.int16)
        digits = torch.cat([whole >> 7, whole & (BASE - 1)]).to(torch.uint8)
        high, low = self.product(digits).chunk(2)
        return low.add_(high, alpha=BASE).mul_(step)


class PortableLinear(Int8Linear):
    """The same weights with float activations, where there is no integer kernel."""

    def _prepare(self, weights: Sequence[Tensor]) -> kernels.Product:
        return kernels.on_floats(*_rounded(weights))

    def _multiply(self, rows: Tensor) -> Tensor:
        return self.product(rows)


class RotatedLinear(Int8Linear):
    """Half the work: a rotation spreads the huge channels (QuaRot), and then one digit will do."""

    def _prepare(self, weights: Sequence[Tensor]) -> kernels.Product:
        weight, scales = _rounded(weights, rotated=True)
        constant = _block(weight.shape[1]) * LARGEST * 127
        return kernels.on_integers(weight, scales / constant, BASE)

    def _multiply(self, rows: Tensor) -> Tensor:
        # Whole numbers add up exactly in any order, so a row's digits never depend on its batch.
        first = _peak(rows)
        rotated = _rotate(torch.addcdiv(NOTHING, rows, first, value=LARGEST).round_())
        second = _peak(rotated)
        digits = torch.addcdiv(MIDDLE, rotated, second, value=127).to(torch.uint8)
        return self.product(digits).mul_(first * second)


class _Part(nn.Module):
    """Stands in for a layer that was merged, where transformers' own `forward` calls it."""

    def __init__(self, split: Callable[[Tensor], Sequence[Tensor]], index: int) -> None:
        super().__init__()
        self._split, self._index = split, index

    def forward(self, inputs: Tensor) -> Tensor:
        return self._split(inputs)[self._index]


@torch.no_grad()
def quantize(network: Any, precision: str = "8bit") -> None:
    """Swap every linear layer for an 8-bit one, and compute the rest in float32."""
    kind = Int8Linear if kernels.has_integers() else PortableLinear
    if precision == "8bit-fast":
        kind = RotatedLinear
    embedding = network.get_input_embeddings()

    def convert(*linears: Any) -> Int8Linear:
        converted = kind(*linears)
        for linear in linears:
            _release(linear.weight, spent=linear.weight is not embedding.weight)
        return converted

    def merge(module: Any, names: Sequence[str]) -> Int8Linear:
        linears = [getattr(module, name) for name in names]
        merged, sizes = convert(*linears), [linear.out_features for linear in linears]
        split = functools.lru_cache(1)(lambda inputs: merged(inputs).split(sizes, dim=-1))
        for index, name in enumerate(names):
            setattr(module, name, _Part(split, index))
        return merged

    # The output layer needs the most room, so it goes while there is the most.
    if isinstance(output := network.get_output_embeddings(), nn.Linear):
        network.set_output_embeddings(convert(output))
    fusing.fuse(network, merge)
    for name in [name for name, m in network.named_modules() if isinstance(m, nn.Linear)]:
        network.set_submodule(name, convert(network.get_submodule(name)))
    for parameter in network.parameters():
        if parameter is not embedding.weight:
            parameter.data = parameter.data.float()
    embedding.register_forward_hook(lambda _module, _inputs, output: output.float())


def _peak(rows: Tensor) -> Tensor:
    return rows.abs().amax(1, keepdim=True).clamp_(min=1e-12)


def _rounded(weights: Sequence[Tensor], rotated: bool = False) -> tuple[Tensor, Tensor]:
    """Whole numbers up to 127, and a scale for each row."""
    blocks = [block for weight in weights for block in weight.split(128)]  # fit the CPU's cache
    rounded = torch.empty(sum(map(len, blocks)), blocks[0].shape[1], dtype=torch.int8)
    scales = torch.empty(len(rounded), 1)
    sizes = [len(block) for block in blocks]
    for block, place, scale in zip(blocks, rounded.split(sizes), scales.split(sizes), strict=True):
        rows = _rotate(block.float()) if rotated else block.to(torch.float32, copy=True)
        scale.copy_(_peak(rows) / 127)
        if rotated:  # they meet digits up to 255, so two neighbours must stay within 127 together
            scale.clamp_(min=_peak(rows[:, ::2] + rows[:, 1::2]) / 127)
        place.copy_(rows.div_(scale).round_())
    return rounded, scales.flatten()


def _block(width: int) -> int:
    return math.gcd(width, WIDEST_BLOCK)


def _rotate(rows: Tensor) -> Tensor:
    """Multiply each block of channels by a Hadamard matrix, as its two Kronecker factors."""
    left, right = _factors(_block(rows.shape[1]))
    squares = rows.view(-1, left.shape[0], right.shape[0])
    return (left @ (squares @ right)).view(rows.shape)


@functools.cache
def _factors(block: int) -> tuple[Tensor, Tensor]:
    """With scattered signs, so that channels which move together do not pile up in one."""
    side = 1 << (block.bit_length() - 1) // 2
    left, right = (torch.tensor(hadamard(size)).float() for size in (side, block // side))
    signs = torch.tensor([1.0 if pow(n + 1, 33, 67) == 1 else -1.0 for n in range(len(right))])
    return left * signs[:side], right * signs[:, None]


def _release(weight: Tensor, spent: bool = True) -> None:
    """Give a weight's pages back; the checkpoint's mapping would hold them all to the end.

    Unless it is `spent`, they are read again when they are needed.
    """
    if sys.platform == "linux":
        skipped = -weight.data_ptr() % mmap.PAGESIZE
        length = max(weight.nbytes - skipped, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        start = ctypes.c_void_p(weight.data_ptr() + skipped)
        advice = mmap.MADV_DONTNEED if spent else PAGE_OUT
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(length), advice)
