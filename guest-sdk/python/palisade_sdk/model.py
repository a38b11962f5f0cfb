"""Conversations with a model. `Session` runs a tool loop over one.

conversation = model.Conversation("light")
conversation.show_change()
conversation.say("Sum this change up in one line.")
print(conversation.send().text)
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

from . import task
from ._bridge import HostError, call, interface, record

_model = interface("model")


@dataclass(frozen=True)
class ToolCall:
    """A model's call. Its arguments may not even be JSON."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    """A model's answer. One that was cut off is not `complete`, and has no calls."""

    text: str
    calls: list[ToolCall]
    complete: bool


class Conversation:
    """A history that only grows, by default with the class of model that the host suggests."""

    def __init__(self, model_class: Literal["light", "standard", "deep"] | None = None) -> None:
        word = model_class or task.get("class") or "standard"
        self._history = call(_model.Conversation.open, _model.Class[word.upper()])

    def instruct(self, text: str) -> None:
        """Adds to the system prompt, before the first `send`."""
        call(self._history.instruct, text)

    def offer_tool(self, name: str, description: str, schema: dict[str, Any]) -> None:
        """Offers a tool, before the first `send`."""
        call(self._history.offer_tool, _model.Tool(name, description, json.dumps(schema)))

    def require_schema(self, schema: dict[str, Any]) -> None:
        """Asks for replies that are JSON in this schema, before the first `send`."""
        call(self._history.require_schema, json.dumps(schema))

    def show_change(self) -> None:
        """Adds the assigned diffs and the project's guidance."""
        call(self._history.show_change)

    def say(self, text: str) -> None:
        """Adds a message."""
        call(self._history.say, text)

    def answer(self, call_id: str, text: str, is_error: bool = False) -> None:
        """Answers a call of the last reply."""
        call(self._history.answer, call_id, text, is_error)

    def room(self) -> int:
        """About how many more bytes the model's context holds."""
        return int(call(self._history.room))

    def send(self) -> Reply:
        """Sends the history, and adds the reply to it."""
        reply = call(self._history.send)
        return Reply(reply.text, [record(ToolCall, one) for one in reply.calls], reply.complete)


def in_use() -> bool:
    """Whether the review uses models at all."""
    try:
        Conversation()
    except HostError as error:
        return error.kind != "not-found"
    return True
