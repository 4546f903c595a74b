"""Requests and replies in a form that is the same for every API."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]
PartKind = Literal["system", "tool", "user", "assistant", "thinking", "call", "result"]


class InvalidRequest(Exception):
    """A request that breaks a rule of its API. The message is what the client is told."""


class Part(NamedTuple):
    kind: PartKind
    text: str
    # The tool's name, for a definition or a call.
    name: str = ""


@dataclass
class Prompt:
    model: str
    max_output_tokens: int
    wants_thinking: bool = False
    parts: list[Part] = field(default_factory=list)
    # The messages as a prompt cache compares them.
    history: list[Json] = field(default_factory=list)
    # The request as it arrived, for a script that checks more than its parts.
    request: Json = field(default_factory=dict)
    body: bytes = b""

    def add(self, kind: PartKind, text: str, name: str = "") -> None:
        self.parts.append(Part(kind, text, name))

    def texts(self, *kinds: PartKind) -> list[str]:
        return [part.text for part in self.parts if part.kind in kinds]


class Call(NamedTuple):
    name: str
    arguments: Json
    # Only Responses has these: the tool's group, and the text that a custom tool takes in place of arguments.
    namespace: str = ""
    input: str = ""


class Usage(NamedTuple):
    """Token counts. Those of the prompt cache are parts of `prompt_tokens`."""

    prompt_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens


class Reply(NamedTuple):
    text: str
    calls: tuple[Call, ...] = ()
    # Reported in place of the provider's own counts.
    usage: Usage | None = None


class Turn(NamedTuple):
    """An accepted request, with all that its response is made from."""

    prompt: Prompt
    reply: Reply
    usage: Usage
    # Makes the ids in the response unique.
    serial: int

    @property
    def thought(self) -> str:
        return f"Step {self.serial} follows from the last."


def reject_unless(condition: object, message: str) -> None:
    if not condition:
        raise InvalidRequest(message)


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(*values: object) -> str:
    return hashlib.sha256(canonical(values).encode()).hexdigest()[:24]


def split_in_two(text: str) -> list[str]:
    """Splits a text into the deltas of a stream."""
    middle = len(text) // 2
    return [delta_text for delta_text in (text[:middle], text[middle:]) if delta_text]
