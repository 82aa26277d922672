"""What `auto` makes of a card, before any download."""

import pytest
import torch
from transformers import AutoConfig

from askfirst import ModelError, Settings
from askfirst.backends.engine import placement
from askfirst.backends.engine.placement import GIB, place


@pytest.fixture
def on_card(tmp_path, monkeypatch):
    """Places Qwen2.5-7B's configuration on a card that the test describes."""
    AutoConfig.for_model(
        "qwen2", hidden_size=3584, intermediate_size=18944, num_hidden_layers=28,
        num_attention_heads=28, num_key_value_heads=4, vocab_size=152064,
    ).save_pretrained(tmp_path)  # fmt: skip
    monkeypatch.setattr(placement, "DEFAULT_MODEL", str(tmp_path))
    monkeypatch.setattr(placement, "pick_device", lambda _: torch.device("cuda"))

    def place_on(gib, dtype=torch.bfloat16, **settings):
        monkeypatch.setattr(
            placement, "free_memory", lambda on: (gib if on.type == "cuda" else 64) * GIB
        )
        if dtype:
            monkeypatch.setattr(placement, "card_dtype", lambda _: dtype)
        return place(Settings(**settings))

    return place_on


@pytest.mark.parametrize(
    ("gib", "dtype", "expected", "line"),
    [
        (24, torch.bfloat16, ("cuda", "full", torch.bfloat16), None),
        (32, torch.float16, ("cuda", "full", torch.float16), "Using float16."),
        (12, torch.bfloat16, ("cuda", "4bit", torch.bfloat16), "12.0 GiB free. Using NF4."),
        (6, torch.bfloat16, ("cpu", "8bit", torch.float32), "6.0 GiB is free. Using the CPU."),
    ],
)
def test_auto_falls_back_with_one_line(on_card, caplog, gib, dtype, expected, line):
    placed = on_card(gib, dtype)
    assert (placed.device.type, placed.precision, placed.dtype) == expected
    assert [line in message for message in caplog.messages] == ([True] if line else [])


def test_the_estimate_is_the_weights_real_size(on_card):
    assert on_card(80).weight_bytes() / GIB == pytest.approx(14.19, abs=0.01)
    assert on_card(80, precision="4bit").weight_bytes() / GIB == pytest.approx(5.45, abs=0.01)


def test_a_card_that_runs_no_kernel_is_passed_over(on_card, monkeypatch, caplog):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nadvice")

    monkeypatch.setattr(torch.cuda, "_lazy_init", refuse)
    assert on_card(80, dtype=None).device.type == "cpu"
    assert "cannot be used: CUDA error: no kernel image is available. Using" in caplog.text


def test_what_the_operator_named_never_gives_way(on_card):
    with pytest.raises(ModelError, match=r"needs about 15\.7 GiB on cuda in full precision"):
        on_card(12, device="cuda", precision="full")
