"""Speed on this hardware, beside plain transformers."""
