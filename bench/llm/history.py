"""An agent's conversation: one task, then turns that fetch JSON, logs and source code."""

import functools
import json
import random
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from bench.kit import mcp_server, texts

Json = dict[str, Any]
Api = Literal["chat", "anthropic"]

API_NAMES: dict[Api, str] = {"chat": "OpenAI Chat", "anthropic": "Anthropic with cache markers"}
MODELS: dict[Api, str] = {"chat": "gpt-4o", "anthropic": "claude-sonnet-4-5"}
TASK = "Find out why shipments to Durban are late, and name the code that is at fault."
MAX_OUTPUT_TOKENS = 4096
N_TOOLS = 40


class ToolExchange(NamedTuple):
    """A call and its result."""

    call_id: str
    tool: str
    arguments: Json
    result: str


@dataclass
class History:
    # Sets it apart from other conversations, for a proxy that remembers them.
    name: str
    turns: list[list[ToolExchange]]

    def extend(self, n_turns: int) -> None:
        self.turns += map(turn, range(len(self.turns), len(self.turns) + n_turns))

    def request(self, api: Api, n_turns: int) -> Json:
        system = f"You look after the {self.name} shipping service. Use the tools, and be brief."
        to_request = _as_chat if api == "chat" else _as_anthropic
        return {"model": MODELS[api], "max_tokens": MAX_OUTPUT_TOKENS} | to_request(
            system, self.turns[:n_turns]
        )


@functools.cache
def turn(number: int) -> list[ToolExchange]:
    """Every other turn has two parallel calls. No two results are the same."""
    rng = random.Random(number)
    exchanges = []
    for index in range(1 + number % 2):
        tool = rng.choice(list(_RESULTS))
        result = _RESULTS[tool](2 * number + index, rng)
        exchanges.append(ToolExchange(f"call_{number}_{index}", tool, {"page": 2 * number + index}, result))
    return exchanges


def giant_json() -> list[ToolExchange]:
    return [ToolExchange("call_giant", "list_shipments", {"page": -1}, texts.json_records(870_000))]


def giant_chinese() -> list[ToolExchange]:
    without_kana = texts.cjk(1_010_000).translate(dict.fromkeys(range(0x3040, 0x3100)))
    return [ToolExchange("call_giant", "show_source", {"page": -1}, without_kana)]


def _records(page: int, rng: random.Random) -> str:
    return json.dumps([mcp_server.shipment(page * 100 + n) for n in range(rng.randint(15, 40))])


def _log(page: int, rng: random.Random) -> str:
    return "\n".join(
        f"2026-03-{page % 28 + 1:02} 09:{n:02}:{rng.randrange(60):02} "
        f"{rng.choices(['INFO', 'WARN', 'ERROR'], [40, 3, 1])[0]} crane-{rng.randrange(8)} lifted "
        f"container {rng.getrandbits(32):08X} for {rng.choice(mcp_server.PORTS)} in {rng.randrange(900)} ms"
        for n in range(rng.randint(30, 60))
    )


def _source(page: int, rng: random.Random) -> str:
    lines = _source_lines()
    start = rng.randrange(len(lines) - 200)
    return "\n".join([f"// src/part_{page}.rs", *lines[start : start + rng.randint(100, 200)]])


_RESULTS = {"list_shipments": _records, "tail_log": _log, "show_source": _source}


@functools.cache
def _source_lines() -> list[str]:
    return texts.code(500_000).splitlines()


@functools.cache
def _tools() -> list[Json]:
    rng = random.Random(0)
    words = texts.words()

    def described(n_words: int, **more: object) -> Json:
        return {"description": " ".join(rng.choices(words, k=n_words)), **more}

    names = [*_RESULTS, *(f"port_office_{n}" for n in range(N_TOOLS - len(_RESULTS)))]
    fields = {"page": "integer", "port": "string", "since": "string", "until": "string", "exact": "boolean"}
    return [
        described(90, name=name)
        | {
            "parameters": {
                "type": "object",
                "properties": {field: described(20, type=kind) for field, kind in fields.items()},
                "required": ["page"],
            }
        }
        for name in names
    ]


def _assistant_text(exchanges: list[ToolExchange]) -> str:
    return f"That does not explain it yet. Next is page {exchanges[0].arguments['page']}."


def _as_chat(system: str, turns: list[list[ToolExchange]]) -> Json:
    messages: list[Json] = [{"role": "system", "content": system}, {"role": "user", "content": TASK}]
    for exchanges in turns:
        calls = [
            {
                "id": exchange.call_id,
                "type": "function",
                "function": {"name": exchange.tool, "arguments": json.dumps(exchange.arguments)},
            }
            for exchange in exchanges
        ]
        messages.append({"role": "assistant", "content": _assistant_text(exchanges), "tool_calls": calls})
        messages += [
            {"role": "tool", "tool_call_id": exchange.call_id, "content": exchange.result}
            for exchange in exchanges
        ]
    return {"messages": messages, "tools": [{"type": "function", "function": tool} for tool in _tools()]}


def _as_anthropic(system: str, turns: list[list[ToolExchange]]) -> Json:
    messages: list[Json] = [{"role": "user", "content": [{"type": "text", "text": TASK}]}]
    for exchanges in turns:
        calls = [
            {"type": "tool_use", "id": exchange.call_id, "name": exchange.tool, "input": exchange.arguments}
            for exchange in exchanges
        ]
        results = [
            {"type": "tool_result", "tool_use_id": exchange.call_id, "content": exchange.result}
            for exchange in exchanges
        ]
        messages.append(
            {"role": "assistant", "content": [{"type": "text", "text": _assistant_text(exchanges)}, *calls]}
        )
        messages.append({"role": "user", "content": results})
    # Where Claude Code puts its cache markers.
    marker = {"cache_control": {"type": "ephemeral"}}
    messages[-1]["content"][-1] |= marker
    tools = [
        {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
        for tool in _tools()
    ]
    return {"system": [{"type": "text", "text": system} | marker], "messages": messages, "tools": tools}
