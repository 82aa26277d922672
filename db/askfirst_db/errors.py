"""The log's one error."""


class LogError(Exception):
    """The log could not be opened, written or read. Never quotes a patient or a password."""
