"""Fitting, calibrating and keeping profiles."""

import json
import random
import shutil
from dataclasses import replace

import pytest
import torch
from models import shrink_corpus
from random_models import make_tiny
from samples import CLEAR, OPTIONS, VAGUE, facts
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from askfirst import Guard, InputError, ProfileError
from askfirst.conversation.question import YES_NO_LABELS
from askfirst.data import public
from askfirst.data.examples import CORPUS, Example, read_examples
from askfirst.data.journal import Journal
from askfirst.profiles.profile import MANIFEST, Profile
from askfirst.training import gate as fitting
from askfirst.training.logistic import fit_logistic
from askfirst.training.metrics import auroc, ece
from askfirst.training.sets import calibrate, truth

LOCAL = "(local, 8bit)"


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rows))
    return path


def test_the_corpus_is_large_and_gives_no_label_away(caplog):
    assert len(fitting.read_labelled([CORPUS / "gate"])) >= 2500
    assert caplog.text == ""


def test_a_giveaway_is_pointed_out(tmp_path, caplog):
    rows = [{"text": "why " * (n + 1), "label": "vague" if n < 12 else "clear"} for n in range(24)]
    fitting.read_labelled([write(tmp_path / "own.json", rows)])
    assert "Length alone separates" in caplog.text


def test_the_probe_and_the_metrics_agree_with_scikit_learn():
    torch.manual_seed(0)
    x = torch.randn(300, 8)
    y = (x[:, 0] + torch.randn(300) > 0.8).float()
    weight, bias = fit_logistic(x * 5 + 2, y[:, None], strength=0.5)
    scaled = (x - x.mean(0)) / x.std(0) / 8**0.5
    theirs = (
        LogisticRegression(C=2, class_weight="balanced").fit(scaled, y).predict_proba(scaled)[:, 1]
    )
    ours = ((x * 5 + 2) @ weight + bias).sigmoid()[:, 0].numpy()
    assert ours == pytest.approx(theirs, abs=0.005)
    assert auroc(y, ours.round(1)) == pytest.approx(roc_auc_score(y, ours.round(1)))
    assert ece([1, 0, 1, 1], [0.25, 0.25, 1, 1]) == pytest.approx(0.125)


def test_an_interrupted_job_resumes():
    journal, done, items = Journal("test"), [], list(range(200))

    def work(item):
        if item == 150 and not done:
            raise KeyboardInterrupt
        return item * 2

    with pytest.raises(KeyboardInterrupt):
        journal.run_json(work, items, list(map(str, items)), "")
    done.append(None)
    results = journal.run_json(
        lambda i: done.append(i) or work(i), items, list(map(str, items)), ""
    )
    assert results == [item * 2 for item in items]
    assert sorted(done[1:]) == items[150:]


def test_a_damaged_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    Journal("test").run_json(str, [1], ["1"], "")
    (cache,) = tmp_path.rglob("*.sqlite3")
    cache.write_bytes(b"x" * 5000)
    with pytest.raises(OSError, match=f"{cache} cannot be used .* delete it"):
        Journal("test").run_json(str, [1], ["1"], "")


def test_a_fit_that_validates_badly_is_refused_with_its_figure(guard, tmp_path):
    chance = random.Random(0)
    rows = [{"text": f"note {n}", "label": chance.choice(["clear", "vague"])} for n in range(80)]
    own = fitting.read_labelled([write(tmp_path / "noise.json", rows)])
    with pytest.raises(ProfileError, match=r"AUROC 0\.\d+, under 0\.7"):
        fitting.fit_profile(guard.model, own, alone=True, base=guard.profile)


def test_another_model_fits_and_calibrates_itself_once(tmp_path, monkeypatch, caplog):
    shrink_corpus(tmp_path / "corpus", monkeypatch)
    folder = make_tiny(tmp_path / "model", "gemma")

    with caplog.at_level("INFO", "askfirst"):
        first, second = (Guard.from_pretrained(folder, audit=False, precision="full") for _ in "12")
    assert caplog.text.count("Fitting the gate") == caplog.text.count("Calibrating") == 1
    assert len(first.profile.manifest.layer_aurocs) == 3
    assert facts(first.invoke(VAGUE))["au_score"] == second.assess(VAGUE).au_score

    # Another precision is another model: it gets a calibration of its own, and keeps the first.
    first.calibrate(write(tmp_path / "ward.json", [{"text": "Is ice cold?", "answer": "yes"}]))
    own = first.profile.manifest.calibrations["(local, full)"]
    other = Guard.from_pretrained(folder, audit=False, precision="8bit")
    kept = other.profile.manifest.calibrations
    assert kept["(local, full)"] == own
    assert other.sets.calibrations == kept[LOCAL] != own
    assert "Your calibration on ward.json is for another precision" in caplog.text


def test_another_models_profile_is_refused(guard, tiny_model, tmp_path):
    guard.profile.save(tmp_path)
    with pytest.raises(ProfileError, match="fitted for HuggingFaceTB/SmolLM2-135M"):
        Guard.from_pretrained(tiny_model, profile=tmp_path, audit=False)


def test_a_profile_brings_its_own_prompts(guard, tmp_path):
    def reworded(prompt):
        return prompt.model_copy(update={"system": "Be a nurse."})

    manifest = guard.profile.manifest
    prompts = {form: reworded(prompt) for form, prompt in manifest.sets.prompts.items()}
    own = manifest.model_copy(
        update={
            "gate": manifest.gate.model_copy(update={"prompt": reworded(manifest.gate.prompt)}),
            "sets": manifest.sets.model_copy(update={"prompts": prompts}),
            "prompt": guard.model.frame(reworded(manifest.gate.prompt)).digest,
        }
    )
    questions = read_examples(write(tmp_path / "own.json", [{"text": OPTIONS, "answer": "B"}]))
    fitted = replace(
        guard, profile=calibrate(Profile(own, guard.profile.tensors), guard.answerer, questions)
    )
    fitted.profile.save(tmp_path)
    later = Guard.from_pretrained(guard.model.name, profile=tmp_path, audit=False, threshold=1)
    scores = [one.assess(CLEAR).au_score for one in (later, fitted, guard)]
    assert scores[0] == scores[1] != scores[2]
    assert facts(later.invoke(OPTIONS))["prediction_set"]


def test_a_profile_from_another_chat_template_is_refused(guard, tmp_path):
    other = guard.profile.manifest.model_copy(update={"prompt": "0" * 16})
    Profile(other, guard.profile.tensors).save(tmp_path)
    with pytest.raises(ProfileError, match="another chat template"):
        Guard.from_pretrained(guard.model.name, profile=tmp_path, audit=False)


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone", "newer"])
def test_a_damaged_profile_is_refused(guard, tmp_path, damage):
    guard.profile.save(tmp_path)
    assert Profile.load(tmp_path).id(LOCAL) == guard.profile.id(LOCAL)
    manifest, (weights,) = tmp_path / MANIFEST, tmp_path.glob("*.safetensors")
    if damage == "cut":
        manifest.write_text(manifest.read_text()[:99])
    elif damage == "flipped":
        weights.write_bytes(weights.read_bytes()[:-1] + b"\x7f")
    elif damage == "gone":
        shutil.rmtree(tmp_path)
    else:
        manifest.write_text(manifest.read_text().replace('"format":2', '"format":3'))
    cause = {"newer": "newer", "gone": "no profile folder"}.get(damage, "is damaged")
    with pytest.raises(ProfileError, match=cause):
        Profile.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("gate.au/weight", lambda tensor: tensor[:, :, :9]),
        ("gate.au/weight", lambda tensor: tensor[0]),
        ("gate.au/weight", lambda tensor: tensor * torch.nan),
        ("gate.urgency/bias", lambda tensor: tensor.repeat(2)),
        ("gate.au/layers", lambda tensor: tensor + 99),
        ("gate.au/layers", lambda tensor: tensor[0]),
        ("gate.au/layers", lambda tensor: tensor[:2]),
        ("sets.yes_no/weight", lambda tensor: tensor[..., :2]),
        ("gate.urgency/bias", None),
        ("sets.open/weight", None),
    ],
)
def test_a_profile_with_a_misshapen_head_is_refused(guard, tmp_path, name, change):
    tensors = dict(guard.profile.tensors)
    if change:
        tensors[name] = change(tensors[name]).contiguous()
    else:
        del tensors[name]
    Profile(guard.profile.manifest.model_copy(), tensors).save(tmp_path)
    with pytest.raises(ProfileError, match="askfirst fit"):
        Guard.from_pretrained(guard.model.name, profile=tmp_path, audit=False)


def test_questions_that_fitted_a_head_never_calibrate_it(guard):
    profile = guard.profile
    questions = [e for e in read_examples(CORPUS / "sets") if e.question.form == "yes_no"][:40]
    again = calibrate(profile, guard.answerer, questions).manifest.calibrations[LOCAL]
    kept = again["yes_no"].scores.probabilities
    shipped = torch.tensor(profile.manifest.calibrations[LOCAL]["yes_no"].scores.probabilities)
    unfitted = [e for e in questions if e.digest not in profile.manifest.head_questions]
    assert 10 < len(unfitted) < 30
    assert again["yes_no"].scores.truths == [truth(e, YES_NO_LABELS) for e in unfitted]
    # Rounding the activations moves each of this small model's rows by about 0.003.
    assert torch.cdist(torch.tensor(kept), shipped).min(1).values.mean() < 0.005


def test_a_wrong_answer_key_names_its_row(variant, tmp_path):
    rows = [{"text": "Is ice cold?", "answer": "YES"}, {"text": "Is ice hot?", "answer": "B"}]
    with pytest.raises(InputError, match=r"row 2: .* yes, no or it depends"):
        variant().calibrate(write(tmp_path / "own.json", rows))


def test_public_messages_get_their_labels_and_the_held_out_never_fit(tmp_path, monkeypatch):
    texts = ["Is this one fitted on?", "Is this one held out?"]
    labels = {
        Example.of(text).digest: {"split": split, "label": "vague", "flags": ""}
        for text, split in zip(texts, ("fit", "test"), strict=True)
    }
    assert {row["split"] for row in public._labels().values()} == {"fit", "test"}
    monkeypatch.setattr(public, "_labels", lambda: labels)
    rows = [{"question": text} for text in (*texts, texts[0].upper())]
    (kept,) = fitting.read_labelled([write(tmp_path / "public.json", rows)])
    assert (kept.stem, kept.label, kept.is_private) == (texts[0], "vague", False)
