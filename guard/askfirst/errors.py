"""Errors, named for what went wrong. No message quotes what a patient wrote."""


class AskfirstError(Exception):
    """The base of every error that the guard raises, apart from the log's `LogError`."""


class InputError(AskfirstError, ValueError):
    """A message, file or setting cannot be used as it is."""


class UnusableError(InputError):
    """The newest message, or the history as a whole, is past a limit or is not text."""


class ModelError(AskfirstError):
    """The local model could not be loaded or run."""


class ProfileError(AskfirstError):
    """A profile is damaged, belongs to another model, or validated too badly to keep."""


class AnswerError(AskfirstError):
    """The answer chain failed."""

    def __init__(self, message: str, status_code: int | None = None) -> None:
        super().__init__(message)
        self.status_code = status_code
