"""A real small model, tiny random ones, and data folders that belong to the tests."""

import os
import tempfile

import pytest
from huggingface_hub.constants import HF_HOME
from models import SMALL

# Set on import, so that servers and commands started by any fixture inherit them.
_home = tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith("ASKFIRST_")]:
    del os.environ[name]
os.environ |= {
    "HF_HOME": HF_HOME,
    "XDG_DATA_HOME": f"{_home.name}/data",
    "XDG_CACHE_HOME": f"{_home.name}/cache",
}


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from random_models import make_tiny

    return make_tiny(tmp_path_factory.mktemp("tiny"), "llama")


@pytest.fixture(scope="session")
def guard(tmp_path_factory):
    from askfirst import Guard

    log = tmp_path_factory.mktemp("log") / "audit.sqlite3"
    return Guard.from_pretrained(SMALL, audit=log, max_new_tokens=12)
