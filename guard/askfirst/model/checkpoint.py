"""Finds a model's files, and picks the model, device and precision for this machine."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

from askfirst.errors import ModelError
from askfirst.model.runner import describe

CPU_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CUDA_MODEL = "Qwen/Qwen2.5-7B-Instruct"
FILES = ["*.json", "*.safetensors", "*.jinja", "merges.txt", "*.model", "*.tiktoken"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str, device: torch.device) -> "Checkpoint":
        """Locate a model, downloading it only if it is not whole on disk."""
        if name == "auto":
            name = CUDA_MODEL if device.type == "cuda" else CPU_MODEL
        folder = Path(name).expanduser()
        try:
            checkpoint = cls(name, folder if folder.is_dir() else _download(name))
        except HFValidationError:
            raise ModelError(f"Model {name} is neither a folder nor a hub name.") from None
        except Exception as error:
            raise ModelError(f"Model {name} could not be downloaded: {describe(error)}") from None
        if not checkpoint.weights:
            raise ModelError(f"Model {name} has no .safetensors weights.")
        return checkpoint

    @property
    def weights(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"))

    @property
    def nbytes(self) -> int:
        return sum(path.stat().st_size for path in self.weights)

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


def pick_device(name: str) -> torch.device:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ModelError(f"Device {name} is not a torch device: use cpu, mps or cuda.") from None
    if device.type != "cpu" and (accelerator is None or accelerator.type != device.type):
        raise ModelError(f"Device {name} is not available on this machine.")
    return device


def _download(name: str) -> Path:
    def snapshot(local: bool) -> Path:
        return Path(
            snapshot_download(
                name, allow_patterns=FILES, ignore_patterns="*/*", local_files_only=local
            )
        )

    try:
        return snapshot(local=True)
    except LocalEntryNotFoundError:
        return snapshot(local=False)
