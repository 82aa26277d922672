"""The gate: linear heads on one pass over the hidden states."""
