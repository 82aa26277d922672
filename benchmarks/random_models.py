"""Checkpoints with random weights, and a tokenizer for them, made with no download."""

import json
from functools import cache

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from askfirst.data.examples import CORPUS

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
LEARNED = 8000
TINY = {
    "hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "num_hidden_layers": 3,
    "num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1,
    "max_position_embeddings": 2048, "vocab_size": LEARNED,
}  # fmt: skip
ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "smollm3": {"no_rope_layers": [1, 0, 1]},
    "mistral": {"sliding_window": 16},
    "phi3": {},
    "gemma": {},
    "gemma2": {"sliding_window": 16, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 4},
    "gemma3_text": {"sliding_window": 16},
}
"""What each tiny model needs, for its own way of attending to matter."""


def make_tiny(folder, architecture, **changes):
    return make_model(folder, architecture, **TINY | ARCHITECTURES[architecture] | changes)


def make_model(folder, architecture, device="cpu", **sizes):
    """Write one tensor at a time, since the whole may not fit in memory. Returns `folder`."""
    ends = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    config = AutoConfig.for_model(architecture, dtype="bfloat16", **ends, **sizes)
    config.save_pretrained(folder)
    make_tokenizer(config.vocab_size).save_pretrained(folder)
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(config)
    chance, files = torch.Generator(device).manual_seed(0), {}
    for name, parameter in network.named_parameters():
        weight = torch.randn(parameter.shape, generator=chance, device=device, dtype=torch.bfloat16)
        weight *= config.initializer_range
        if "norm" in name and not architecture.startswith("gemma"):  # Gemma adds the 1 itself
            weight += 1
        files[name] = f"{len(files)}.safetensors"
        save_file({name: weight.cpu()}, folder / files[name])
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def make_tokenizer(size):
    """Filled up to `size` with made-up words, so that whatever a model picks can be spelled."""
    content = json.loads(_learned())
    words = content["model"]["vocab"]
    words |= {f"Ġw{index}": index for index in range(len(words), size)}
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(content)),
        chat_template=TEMPLATE,
        eos_token=SPECIAL[2],
    )


@cache
def _learned():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=LEARNED,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train(sorted(map(str, CORPUS.glob("*/*.jsonl"))), trainer)
    return tokenizer.to_str()
