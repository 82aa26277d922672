"""The CPU's 8-bit arithmetic."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from models import SMALL, load, tokens

from askfirst import Guard, ModelError
from askfirst.backends.engine import int8, kernels
from askfirst.backends.engine.context import Context
from askfirst.backends.engine.fusing import plain_twin
from askfirst.profiles.profile import Profile


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def error(found, expected):
    return (found - expected).norm() / expected.norm()


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    ("kind", "outlier", "bound"),
    [
        (int8.Int8Linear, 300, 0.02),
        (int8.PortableLinear, 300, 0.01),
        (int8.RotatedLinear, 50, 0.03),
    ],
)
def test_an_outlier_does_not_drown_the_other_activations(kind, outlier, bound, rows):
    linears, inputs = [torch.nn.Linear(1536, n) for n in (300, 20)], torch.randn(rows, 1536)
    inputs[:, 0] = outlier
    for linear in linears:
        linear.weight[:, 0] = 0
    exact = torch.cat([linear(inputs) for linear in linears], dim=1)
    assert error(kind(*linears)(inputs), exact) < bound


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
@pytest.mark.parametrize(("rotated", "top"), [(False, 127), (True, 255)])
def test_the_largest_digits_saturate_no_sum(monkeypatch, instructions, rotated, top):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    weight, scales = int8._rounded([torch.randn(64, 512)], rotated)
    for count in (1, 7, 100):
        digits = torch.randint(top - 1, top + 1, (count, 512), dtype=torch.uint8)
        found = kernels.on_integers(weight, torch.ones_like(scales), 3)(digits)
        assert torch.equal(found, (digits.float() - 3) @ weight.float().T)


@pytest.fixture(scope="module")
def fast():
    return load(SMALL, "8bit-fast")


def test_one_digit_gives_the_same_states_however_a_text_is_cut_or_batched(fast):
    def read(seed):
        text, context, chance = tokens(90), Context(), random.Random(seed)
        for end in sorted(chance.sample(range(1, 85), seed)):
            fast.run(context, text[:end], (12,))
        return fast.run(context, text, (12,))[:, -5:]

    alone = read(0)
    with ThreadPoolExecutor(4) as pool:
        assert all(torch.equal(states, alone) for states in pool.map(read, range(4)))


def test_auto_takes_one_digit_only_where_the_profile_was_fitted_in_it(guard, tmp_path):
    manifest = guard.profile.manifest.model_copy(update={"precision": "8bit-fast"})
    Profile(manifest, guard.profile.tensors).save(tmp_path)

    def precision(**settings):
        gate = Guard.from_pretrained(SMALL, answer=False, audit=False, profile=tmp_path, **settings)
        return gate.model.precision

    assert guard.model.precision == precision(precision="8bit") == "8bit"
    assert precision() == "8bit-fast"


def test_a_cpu_with_no_integer_kernel_keeps_8bit_weights_and_their_probabilities(
    guard, monkeypatch
):
    monkeypatch.setattr(kernels.platform, "machine", lambda: "aarch64")
    portable = load(SMALL, "auto")
    assert portable.precision == "8bit"
    assert isinstance(portable.network.lm_head, int8.PortableLinear)
    prompt = portable.template.chat([{"role": "user", "content": "Is water wet?"}])
    ours, theirs = (model.run(Context(), prompt).softmax(0) for model in (portable, guard.model))
    assert (ours - theirs).abs().sum() / 2 < 0.02
    with pytest.raises(ModelError, match="needs an x86 CPU"):
        load(SMALL, "8bit-fast")


def test_transformers_own_forward_still_runs_on_merged_layers(tiny_model):
    model, text = load(tiny_model, "8bit"), tokens(9)
    logits = plain_twin(model.network, "eager")(torch.tensor([text])).logits[0, -1]
    assert error(logits, model.run(Context(), text)) < 0.01
