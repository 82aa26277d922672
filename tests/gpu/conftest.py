"""The GPU's path. With no GPU, the same fixed-shape steps run on the CPU."""

import contextlib

import pytest
import torch
from models import load

from askfirst.backends.engine import loading


@pytest.fixture(scope="session")
def device():
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def padded(device):
    """`with padded():` loads models as on a GPU."""

    @contextlib.contextmanager
    def patched():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loading, "PADDED_DEVICES", {device})
            yield

    return patched


@pytest.fixture(scope="session")
def load_padded(device, padded):
    def load_one(folder, precision="full"):
        with padded():
            return load(folder, precision, device)

    return load_one
