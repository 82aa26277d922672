"""An OpenAI-compatible server as the answer model."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from askfirst.errors import AnswerError, InputError
from askfirst.settings import Settings


def connect(settings: Settings) -> BaseChatModel:
    if not settings.answer_model:
        raise InputError("Setting answer_url needs answer_model, the model's name on that server.")
    return _chat_class()(
        base_url=settings.answer_url,
        model=settings.answer_model,
        # Left empty, OPENAI_API_KEY would be sent to whichever server this is.
        api_key=settings.answer_key or SecretStr("none"),
        timeout=settings.answer_timeout,
        max_retries=0,
        use_responses_api=False,  # that API gives no log-probabilities
    )


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Name a failure without the server's own words, which can repeat the key or the question."""
    try:
        yield
    except Exception as error:
        kind = type(error).__name__
        if status := getattr(error, "status_code", None):
            cause = f"replied with HTTP {status}"
        elif "Timeout" in kind:
            cause = "timed out"
        else:
            cause = f"could not be reached, or broke off ({kind})"
        raise AnswerError(f"The answer server {cause}.", status) from None


@functools.cache
def _chat_class() -> Callable[..., BaseChatModel]:
    try:
        from langchain_openai import ChatOpenAI
    except ImportError:
        raise InputError("Setting answer_url needs askfirst[openai] to be installed.") from None

    class RemoteChatModel(ChatOpenAI):
        def _generate(self, *args: Any, **kwargs: Any) -> Any:
            with _explained():
                return super()._generate(*args, **kwargs)

        def _stream(self, *args: Any, **kwargs: Any) -> Any:
            with _explained():
                yield from super()._stream(*args, **kwargs)

        async def _astream(self, *args: Any, **kwargs: Any) -> Any:
            with _explained():
                async for chunk in super()._astream(*args, **kwargs):
                    yield chunk

    return RemoteChatModel
