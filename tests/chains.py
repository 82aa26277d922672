"""A scripted model and a tool, for chains and agents."""

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

CALL = AIMessage("", tool_calls=[{"name": "look_up", "args": {"term": "virus"}, "id": "1"}])


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def says(*replies, **options):
    return Scripted(messages=iter(replies), **options)


def look_up(term: str) -> str:
    """Look a term up."""
    return f"{term}: a germ"
