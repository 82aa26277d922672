"""Fixed-shape steps, against packed ones on the CPU and against plain transformers."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from models import load, tokens
from random_models import ARCHITECTURES, make_tiny
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from askfirst import ModelError
from askfirst.backends.engine import placement
from askfirst.backends.engine.context import Context
from askfirst.backends.engine.forward import decoder_blocks
from askfirst.backends.engine.fusing import plain_twin
from askfirst.backends.engine.graphs import Graphs
from askfirst.backends.engine.runner import Step

GPU = torch.cuda.is_available()
ROUNDING = 0.03 if GPU else 1e-4
"""Relative error: bfloat16's on a GPU, and float32's on the CPU."""
needs_gpu = pytest.mark.skipif(not GPU, reason="needs a GPU")


def error(found, expected):
    found, expected = found.float().cpu(), expected.float().cpu()
    return float((found - expected).norm() / expected.norm())


def together(model, steps):
    """Run these steps as one batch, and return their futures."""
    runner = model.runner
    with torch.inference_mode():
        batch = runner._gather(steps)
        assert all(step in batch or step.result.done() for step in steps)
        runner._run(batch)
    return [step.result for step in steps]


@pytest.fixture(scope="module")
def model(load_padded, tiny_model):
    return load_padded(tiny_model)


@pytest.mark.parametrize(
    ("architecture", "precision"),
    [*((name, "full") for name in ARCHITECTURES), ("qwen2", "4bit"), ("gemma2", "4bit")],
)
@torch.no_grad()
def test_each_architecture_matches_transformers(
    architecture, precision, tmp_path, load_padded, device, record_property
):
    model = load_padded(make_tiny(tmp_path, architecture), precision)
    dtype = model.runner.slot.dtype
    nf4 = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    reference = AutoModelForCausalLM.from_pretrained(
        tmp_path,
        attn_implementation="eager",
        use_kernels=False,
        dtype=dtype,
        device_map=device,
        quantization_config=nf4 if precision == "4bit" else None,
    )
    twin = plain_twin(model.network, "eager")

    def errors(count):
        prompt, context = tokens(count, count), Context()
        states = model.run(Context(), prompt, (1, 2))
        written = [token.id for token in model.generate(context, prompt, 5)]
        return prompt + written, states, model.run(context, [*prompt, *written, 7])

    with ThreadPoolExecutor(5) as pool:
        runs = list(pool.map(errors, (1, 7, 40, 300, 700)))
    worst = 0
    for read, states, logits in runs:
        inputs = torch.tensor([[*read, 7]], device=device)
        whole = reference(inputs, output_hidden_states=True)
        expected = torch.cat(whole.hidden_states[1:3])[:, : states.shape[1]]
        worst = max(worst, error(states, expected), error(logits, whole.logits[0, -1]))
        assert error(twin(inputs).logits, whole.logits) < 1e-6
    record_property("largest relative error", worst)
    # On some CPUs, bitsandbytes computes in bfloat16 whatever it is asked for.
    assert worst < (0.03 if precision == "4bit" else ROUNDING)
    assert model.runner.batcher.graphs.capturing == GPU
    assert bool(len(model.runner.batcher.graphs)) == GPU


def test_any_mix_of_rows_matches_the_packed_path(model, tiny_model):
    chance, packed = random.Random(0), load(tiny_model)
    for trial in range(12):
        layers = chance.choice([(), (2,), (1, 3)])
        rows, most = chance.choice([(1, 256), (3, 128), (4, 9), (7, 1), (16, 1)])
        steps, expected = [], []
        for row in range(rows):
            known, new = chance.choice([0, 1, 127, 255, 256]), chance.randint(1, most)
            text, context = tokens(known + new, 100 * trial + row), Context()
            if known:
                model.run(context, text[:known], layers)
            steps.append(Step(context, text[known:], len(text), layers))
            alone = packed.run(Context(), text, layers)
            expected.append(alone[:, known:] if layers else alone)
        for result, alone in zip(together(model, steps), expected, strict=True):
            assert error(result.result(), alone) < ROUNDING


def test_the_longest_context_fits(model, tiny_model):
    text = tokens(model.max_tokens)
    assert error(model.run(Context(), text), load(tiny_model).run(Context(), text)) < ROUNDING


def test_nothing_of_one_conversation_reaches_the_next(model):
    before = model.run(Context(), tokens(9))
    model.run(Context(), tokens(900, seed=1))
    assert torch.equal(model.run(Context(), tokens(9)), before)


def test_a_turn_that_runs_out_of_memory_or_is_not_finite_fails_alone(model):
    model.run(poisoned := Context(), tokens(100))
    with torch.inference_mode():
        poisoned.cache.fill_(torch.nan)
    expected = model.run(Context(), tokens(1))
    greedy, sound = Step(Context(), tokens(1), 2**40), Step(Context(), tokens(1), 1)
    first, second, third = together(model, [greedy, Step(poisoned, tokens(1), 101), sound])
    with pytest.raises(ModelError, match="out of memory"):
        first.result()
    with pytest.raises(ModelError, match="not finite"):
        second.result()
    assert error(third.result(), expected) < ROUNDING
    assert torch.equal(model.run(Context(), tokens(1)), expected)


def test_running_out_of_memory_inside_a_pass_spares_the_next(load_padded, tiny_model, device):
    model, calls = load_padded(tiny_model), []

    def hog(*_):
        calls.append(1)
        if not GPU or torch.cuda.is_current_stream_capturing():
            torch.empty(2**46, dtype=torch.uint8, device=device)

    with (
        decoder_blocks(model.network)[1].register_forward_hook(hog),
        pytest.raises(ModelError, match="out of memory"),
    ):
        model.run(Context(), tokens(5))
    expected = load(tiny_model).run(Context(), tokens(5))
    assert error(model.run(Context(), tokens(5)), expected) < ROUNDING
    assert model.runner.batcher.graphs.capturing == GPU


@pytest.mark.parametrize(("fault", "cause"), [("stale", "differs"), ("refused", "not permitted")])
def test_a_graph_that_is_wrong_or_refused_gives_way_to_eager(device, caplog, fault, cause):
    def capture(step, static):
        if fault == "refused":
            raise RuntimeError("operation not permitted when stream is capturing")
        return lambda _: step(static)

    graphs = Graphs(torch.device(device))
    graphs.capturing, graphs.capture = True, capture
    for key in "ab":
        graphs.add(key, lambda inputs: inputs * 2, torch.ones(2), torch.arange(2.0))
        assert graphs.run(key, torch.tensor([3.0, 4])).tolist() == [6, 8]
    assert caplog.text.count("Running eagerly") == 1
    assert cause in caplog.text


@needs_gpu
def test_a_model_that_cannot_be_captured_runs_eagerly_and_leaves_cuda_sound(
    load_padded, tmp_path, caplog
):
    # This kind of rotary embedding reads a position back from the device.
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    model = load_padded(make_tiny(tmp_path, "llama", rope_parameters=rope))
    expected = load(tmp_path).run(Context(), tokens(40))
    assert error(model.run(Context(), tokens(40)), expected) < ROUNDING
    assert "Running eagerly" in caplog.text
    assert torch.randn(9, device="cuda").std() > 0
    torch.empty(2**28, device="cuda")
    held = torch.cuda.memory_reserved()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() <= held - 2**30


@needs_gpu
def test_attention_takes_one_fused_kernel_a_layer(load_padded, tiny_model):
    model = load_padded(tiny_model)
    model.runner.batcher.graphs.capturing = False
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        together(model, [Step(Context(), tokens(count), count) for count in (5, 20, 60)])
    kernels = [e.name for e in profile.events() if e.name.startswith("aten::_scaled_dot_product")]
    assert kernels == ["aten::_scaled_dot_product_efficient_attention"] * model.depth


@needs_gpu
@pytest.mark.parametrize("precision", ["full", "4bit"])
def test_a_card_with_no_bfloat16_computes_in_float16(tiny_model, monkeypatch, precision):
    expected = load(tiny_model, precision).run(Context(), tokens(40))
    monkeypatch.setattr(placement.torch.cuda, "is_bf16_supported", lambda **_: False)
    model = load(tiny_model, precision, "auto")
    assert model.network.dtype == torch.float16
    assert error(model.run(Context(), tokens(40)), expected) < ROUNDING
