"""Chooses the answerer for what the user gave as `answer`."""

from typing import Any

from langchain_core.runnables.base import coerce_to_runnable

from askfirst.backends import server
from askfirst.backends.answerer import Answerer
from askfirst.backends.chat_model import LocalChatModel
from askfirst.backends.engine.model import LocalModel
from askfirst.backends.local import LocalAnswerer, last_model, swap_last_model
from askfirst.backends.remote import RemoteAnswerer
from askfirst.settings import Settings

UNNAMED = "(unnamed chain)"


def remote_answerer(answer: Any, settings: Settings) -> Answerer | None:
    """None where the guard's own model answers, which must then be loaded whole."""
    if answer is None:
        if not settings.answer_url:
            return None
        chat = server.connect(settings)
        return RemoteAnswerer(chat, str(settings.answer_model), settings.answer_url)
    chain = coerce_to_runnable(answer)
    chat_model = last_model(chain)
    if chat_model and _is_the_guards(chat_model, settings):
        return None
    return RemoteAnswerer(chain, settings.answer_model or _name(chain))


def local_answerer(answer: Any, settings: Settings, model: LocalModel) -> Answerer:
    if answer is None:
        chat = LocalChatModel(model=model.name, loaded=model, max_tokens=settings.max_new_tokens)
        return LocalAnswerer(model, chat)
    chain = swap_last_model(answer, lambda chat: chat.model_copy(update={"loaded": model}))
    # A chain with a name has a calibration of its own, which its documents are part of.
    if settings.answer_model:
        return RemoteAnswerer(chain, settings.answer_model)
    return LocalAnswerer(model, chain)


def _is_the_guards(chat: LocalChatModel, settings: Settings) -> bool:
    return chat.model in ("auto", settings.model) and chat.precision in ("auto", settings.precision)


def _name(answer: Any) -> str:
    """A bare chat model's name. A chain may add prompts or documents, so it has none."""
    fields = getattr(answer, "__dict__", {})
    names = (fields.get(field) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), UNNAMED)
