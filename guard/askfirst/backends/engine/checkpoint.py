"""Finds a model's files, on disk or on the hub."""

import contextlib
import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

from askfirst.backends.engine.faults import describe
from askfirst.errors import ModelError

FILES = ["*.json", "*.safetensors", "*.jinja", "merges.txt", "*.model", "*.tiktoken"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        checkpoint = cls(name, fetch(name, FILES))
        if not checkpoint.weights:
            raise ModelError(f"Model {name} has no .safetensors weights.")
        return checkpoint

    @property
    def weights(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"))

    def revision(self) -> str:
        """A digest of samples from the weights: the same under any name, and new after tuning."""
        digest = hashlib.sha256()
        for path in self.weights:
            size = path.stat().st_size
            with path.open("rb") as file:
                for part in range(512):
                    file.seek(size * part // 512)
                    digest.update(file.read(4096))
        return digest.hexdigest()[:16]


def fetch(name: str, patterns: list[str]) -> Path:
    """A model's folder. The files that match are downloaded only if they are not whole on disk."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    download = partial(snapshot_download, name, allow_patterns=patterns, ignore_patterns="*/*")
    try:
        with contextlib.suppress(LocalEntryNotFoundError):
            return Path(download(local_files_only=True))
        return Path(download())
    except HFValidationError:
        raise ModelError(f"Model {name} is neither a folder nor a hub name.") from None
    except Exception as error:
        raise ModelError(f"Model {name} could not be downloaded: {describe(error)}") from None
