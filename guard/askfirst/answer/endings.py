"""Whether an answer is whole, from the signs that LangChain's providers give."""

from collections.abc import Mapping
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

Ending = Literal["complete", "length", "filtered", "cut", "empty", "wavered"]

KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
REASONS: dict[Ending, set[str]] = {
    "complete": {
        "stop", "end_turn", "stop_sequence", "stop_word", "eos", "eos_token", "complete",
        "completed", "tool_calls", "tool_call", "tool_use", "function_call",
    },
    "length": {
        "length", "max_tokens", "max_output_tokens", "model_length",
        "model_context_window_exceeded",
    },
    "filtered": {
        "content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety",
        "recitation", "blocklist", "prohibited_content", "spii",
    },
}  # fmt: skip
THOUGHTS = ("reasoning", "thinking", "redacted_thinking")


def reason_of(metadata: Mapping[str, Any]) -> str | None:
    details = metadata.get("incomplete_details") or {}
    given = [details.get("reason"), *map(metadata.get, KEYS)]
    return next((reason.lower() for reason in given if reason and isinstance(reason, str)), None)


def ending_of(reason: str | None, said_something: bool) -> Ending:
    """A reason that we do not know is not taken for a whole answer."""
    if reason is None or reason in REASONS["complete"]:
        return "complete" if said_something else "empty"
    return next((ending for ending, reasons in REASONS.items() if reason in reasons), "cut")


def says_something(message: AIMessage) -> bool:
    blocks = message.content if isinstance(message.content, list) else []
    kinds = {block.get("type") for block in blocks if isinstance(block, dict)}
    calls = message.tool_calls or getattr(message, "tool_call_chunks", None)
    return bool(message.text.strip() or calls or kinds - {"text", *THOUGHTS})


class LastReason(BaseCallbackHandler):
    """Hears why a chain's last model stopped, which a parser to strings would hide."""

    run_inline = True
    reason: str | None = None

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for generation in (one for group in response.generations for one in group[:1]):
            metadata = getattr(getattr(generation, "message", None), "response_metadata", {})
            self.reason = reason_of((generation.generation_info or {}) | metadata)
