"""Turns and questions from messages, and the guard's own wording."""
