"""A guard for medical question answering that asks before it answers."""
