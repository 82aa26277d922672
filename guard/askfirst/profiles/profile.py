"""What is fitted for one model, stored as JSON and safetensors."""

import hashlib
import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from torch import Tensor

from askfirst.conversation.question import Form
from askfirst.decision.conformal import Calibration
from askfirst.errors import ProfileError
from askfirst.profiles.head import Head, read_heads
from askfirst.profiles.recipe import GateRecipe, SetsRecipe

FORMAT = 2
CORE_HEADS = ("au", "urgency", "small_talk", "new_subject", "declined", "unknown_name", "foreign")
"""Every stored profile has these."""
ADVICE_HEADS = ("crisis", "poison", "ambulance", "anaphylaxis")
GATE_HEADS = (*CORE_HEADS, "same_day", "worse", "harmful", "stakes", "risky_yes", *ADVICE_HEADS)
"""A gate needs all of these. Those that a stored profile lacks are added as it is opened."""
SETS_SHAPES = {"sets.yes_no": (1, 3), "sets.open": (1, 2)}
"""(pools, outputs). A head of the gate has (2, 1)."""
MANIFEST = "profile.json"


def local_name(precision: str) -> str:
    """The wrapped model's name among the calibrations. Each precision is a model of its own."""
    return f"(local, {precision})"


def is_local(name: str) -> bool:
    return name.startswith("(local, ")


class Validation(BaseModel):
    """A head's figures on groups that its fit had not seen."""

    auroc: float
    ece: float
    rows: int
    positives: int


class Calibrated(BaseModel):
    """One answering model on one form of question."""

    prompt: str
    data: list[str]
    scores: Calibration


class Manifest(BaseModel):
    format: int = FORMAT
    model: str
    revision: str
    precision: str
    gate: GateRecipe
    sets: SetsRecipe
    prompt: str
    """A digest of the gate's prompt as tokens, which a new chat template would change."""
    data: list[str]
    layer_aurocs: dict[int, float]
    validation: dict[str, Validation]
    validation_au_scores: list[float]
    calibrations: dict[str, dict[Form, Calibrated]] = {}
    head_questions: list[str] = []
    """Digests of the questions that the sets' heads were fitted on, which may never calibrate."""
    gate_rows: list[str] = []
    """Digests of the rows from outside the corpus that the gate was fitted on."""
    automatic: bool = False
    """Nobody asked for it: it was made at a first start, and holds none of the user's data."""
    tensors: str = ""
    """The weights' file, named by its digest."""


@dataclass(frozen=True)
class Profile:
    manifest: Manifest
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def heads(self, stage: str) -> dict[str, Head]:
        """The heads of the stage `gate` or `sets`, by name."""
        return read_heads(self.tensors, f"{stage}.")

    @property
    def is_complete(self) -> bool:
        return set(GATE_HEADS) <= set(self.heads("gate"))

    def with_manifest(self, **fields: Any) -> "Profile":
        return Profile(self.manifest.model_copy(update=fields), self.tensors)

    def completed_from(self, other: "Profile") -> "Profile":
        """With the gate's heads that it lacks, if `other`'s read the same features."""
        ours, theirs = self.manifest, other.manifest
        if (ours.gate, ours.prompt) != (theirs.gate, theirs.prompt):
            return self
        heads = {key: value for key, value in other.tensors.items() if key.startswith("gate.")}
        filled = Profile(ours, heads | self.tensors)
        return filled.with_manifest(validation=theirs.validation | ours.validation)

    def id(self, answering: str) -> str:
        """A digest of all that decides a turn when the model named `answering` answers."""
        others = set(self.manifest.calibrations) - {answering}
        content = self.manifest.model_dump_json(
            exclude={"tensors": True, "automatic": True, "calibrations": others}
        ).encode()
        return _digest(content + safetensors.torch.save(self.tensors))

    @classmethod
    def load(cls, folder: Path) -> "Profile":
        if not folder.is_dir():
            raise ProfileError(f"There is no profile folder at {folder}.")
        try:
            content = json.loads((folder / MANIFEST).read_bytes())
            if content["format"] > FORMAT:
                raise ProfileError(f"The profile in {folder} is from a newer askfirst: upgrade.")
            manifest = Manifest.model_validate(_upgraded(content))
            weights = (folder / Path(manifest.tensors).name).read_bytes()
            if manifest.tensors != _file_name(weights):
                raise ValueError("the weights have changed")
            profile = cls(manifest, safetensors.torch.load(weights))
            profile._check_shapes()
            return profile
        except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
            cause = "a field is wrong" if isinstance(error, ValidationError | KeyError) else error
            raise ProfileError(
                f"The profile in {folder} is damaged ({cause}). Restore it, or run `askfirst fit`."
            ) from None

    def check_fits(self, depth: int, width: int) -> None:
        for name, head in read_heads(self.tensors, "").items():
            if head.layers[-1] > depth or head.weight.shape[2] != width:
                raise ProfileError(
                    f"The profile's head {name} does not fit this model. Run `askfirst fit`."
                )

    def _check_shapes(self) -> None:
        if missing := [name for name in CORE_HEADS if f"gate.{name}/bias" not in self.tensors]:
            raise ValueError(f"the head {missing[0]} is missing")
        for name, head in read_heads(self.tensors, "").items():
            pools, outputs = SETS_SHAPES.get(name, (2, 1))
            shape = (len(head.layers), pools, *head.weight.shape[2:3], outputs)
            if not head.is_sound or head.weight.shape != shape or head.bias.shape != (outputs,):
                raise ValueError(f"the head {name} has the wrong shape")
        for forms in self.manifest.calibrations.values():
            for form, kept in forms.items():
                rows, truths = kept.scores.probabilities, kept.scores.truths
                if len(rows) != len(truths) or not all(
                    0 <= truth < len(row) for row, truth in zip(rows, truths, strict=True)
                ):
                    raise ValueError(f"the {form} calibration has the wrong shape")

    def save(self, folder: Path) -> None:
        """The manifest is replaced last, so an interrupted save leaves the old profile whole."""
        folder.mkdir(parents=True, exist_ok=True)
        weights = safetensors.torch.save(self.tensors)
        manifest = self.manifest.model_copy(update={"tensors": _file_name(weights)})
        _replace(folder / manifest.tensors, weights)
        _replace(folder / MANIFEST, manifest.model_dump_json().encode() + b"\n")
        for old in folder.glob("heads-*.safetensors"):
            if old.name != manifest.tensors:
                old.unlink()


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one recipe, which it did not store, and one precision."""
    if content["format"] == FORMAT:
        return content
    calibrations = dict(content.get("calibrations", {}))
    if "(local)" in calibrations:
        calibrations[local_name(content["precision"])] = calibrations.pop("(local)")
    recipes: dict[str, Any] = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    return content | recipes | {"format": FORMAT, "calibrations": calibrations}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _file_name(weights: bytes) -> str:
    return f"heads-{_digest(weights)}.safetensors"


def _replace(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
