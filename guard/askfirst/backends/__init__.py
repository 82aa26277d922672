"""The model that answers: one interface, over a local model or a remote one."""
