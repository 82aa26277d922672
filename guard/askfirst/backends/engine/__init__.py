"""The local language model: loading, batched passes, caches and generation."""
