"""A guard for medical question answering that asks before it answers."""

import importlib
from typing import TYPE_CHECKING, Any

from askfirst.errors import AnswerError, AskfirstError, InputError, ModelError, ProfileError

if TYPE_CHECKING:
    from askfirst.backends.chat_model import LocalChatModel
    from askfirst.conversation.wording import Wording
    from askfirst.decision.assessment import Assessment
    from askfirst.guard import Guard
    from askfirst.integrations.middleware import GuardMiddleware as GuardMiddleware
    from askfirst.settings import Settings

# GuardMiddleware is left out, since `import *` must work without the `agents` extra.
__all__ = [
    "AnswerError",
    "AskfirstError",
    "Assessment",
    "Guard",
    "InputError",
    "LocalChatModel",
    "ModelError",
    "ProfileError",
    "Settings",
    "Wording",
]

_MODULES = {
    "Assessment": "decision.assessment",
    "Guard": "guard",
    "GuardMiddleware": "integrations.middleware",
    "LocalChatModel": "backends.chat_model",
    "Settings": "settings",
    "Wording": "conversation.wording",
}


def __getattr__(name: str) -> Any:
    # Commands that need no model must start without torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"askfirst.{_MODULES[name]}"), name)
