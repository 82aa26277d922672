"""The models that tests run on."""

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"

NO_SYSTEM_ROLE = (
    "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no system role') }}"
    "{% endif %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
SHAPES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": 16},
    "phi3": {},
    "gemma": {},
    "gemma2": {"sliding_window": 16, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 4},
    "gemma3_text": {"sliding_window": 16},
}


def make_tiny(folder, shape, seed=0):
    """Save a random model with the small model's tokenizer, and return its folder."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    if shape.startswith("gemma"):
        tokenizer.chat_template = NO_SYSTEM_ROLE
    config = AutoConfig.for_model(
        shape, vocab_size=len(tokenizer), hidden_size=64, intermediate_size=128, head_dim=16,
        num_hidden_layers=3, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.1,
        max_position_embeddings=2048, bos_token_id=1, eos_token_id=2, pad_token_id=2,
        **SHAPES[shape],
    )  # fmt: skip
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
