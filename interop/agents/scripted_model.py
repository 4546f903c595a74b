"""The scripted model for a task of 60 steps. It knows of handles only what the prompt tells it."""

import json
import re
from collections.abc import Generator
from itertools import pairwise
from typing import NamedTuple

from agents.tool_calls import ToolCallStyle
from support.summaries import asks_for_summary
from testkit.freeboard import HANDLE
from testkit.provider.conversation import Call, Prompt, Reply

TASK = "Check the orders of the shop, batch by batch, and say when all are done."
FINAL_ANSWER = "All batches are checked."
N_STEPS = 60

LARGE = "large result"
SMALL = "small result"
QUERY = "query of a large result"
STUB = "read of a stub"
TRANSCRIPT = "read of a transcript"

STUB_SUGGESTION = re.compile(r"Removed to make room: the result .* Read it: (.+)")
TRANSCRIPT_HANDLE = re.compile(rf"Their transcript: .*?({HANDLE.pattern})")


class Step(NamedTuple):
    purpose: str
    # As the agent sends it back.
    call: str
    expected: str
    result: str

    @property
    def succeeded(self) -> bool:
        """Ignores the text that agents put around a result, and white space, because some reformat JSON."""
        return "".join(self.expected.split()) in "".join(self.result.split())


# Yields calls, is sent the prompt that answers each, and returns the last of those.
StepGenerator = Generator[Call, Prompt, Prompt]


class OrdersModel:
    def __init__(self, style: ToolCallStyle) -> None:
        self.steps: list[Step] = []
        self.summaries: list[str] = []
        # Without those for a summary or a title.
        self.prompts: list[Prompt] = []
        self._style = style
        self._calls = self._task()

    def __call__(self, prompt: Prompt) -> Reply:
        if asks_for_summary(prompt):
            self.summaries.append(f"Up to step {len(self.steps)}, every batch added up.\nNext: the rest.")
            return Reply(self.summaries[-1])
        if not offers_tools(prompt):
            return Reply("Orders")
        self.prompts.append(prompt)
        try:
            call = self._calls.send(prompt) if len(self.prompts) > 1 else next(self._calls)
        except StopIteration:
            return Reply(FINAL_ANSWER)
        return Reply(_long_reply(len(self.prompts)), (call,))

    def _task(self) -> Generator[Call, Prompt, None]:
        if self._style.setup_call:
            yield self._style.setup_call
        while len(self.steps) < N_STEPS:
            n_done = len(self.steps)
            large = self._style.call("list_orders", {"count": 5000 + n_done})
            yield from self._step(LARGE, large, f"array of {5000 + n_done:,} objects")
            yield from self._query(self.steps[-1].result, 80 * n_done, 80 * n_done + 80)
            prompt = yield from self._list_orders(40 + n_done)
            yield from self._read_removed_content(prompt)

    def _list_orders(self, count: int) -> StepGenerator:
        return self._step(SMALL, self._style.call("list_orders", {"count": count}), _orders(0, count))

    def _query(self, view: str, start: int, end: int) -> StepGenerator:
        query = {"handle": first_handle(view), "jq": f".orders[{start}:{end}]"}
        return self._step(QUERY, self._style.call("freeboard_read", query), _orders(start, end))

    def _read_removed_content(self, prompt: Prompt) -> StepGenerator:
        """Reads what a cut has removed, if there has been one."""
        transcript = TRANSCRIPT_HANDLE.search("\n".join(prompt.texts("user")))
        if transcript and all(step.purpose != TRANSCRIPT for step in self.steps):
            search = self._style.call(
                "freeboard_read", {"handle": transcript[1], "grep": r"turn 2, batch \d"}
            )
            return self._step(TRANSCRIPT, search, "In turn 2, batch 0 adds up.")
        listed = {step.call: step.expected for step in self.steps if step.purpose == SMALL}
        for call, result in pairwise(prompt.parts):
            if call.text in listed and (stub := STUB_SUGGESTION.search(result.text)):
                return self._step(STUB, self._call_from_notice(stub[1]), listed[call.text])
        return self._list_orders(41 + len(self.steps))

    def _call_from_notice(self, suggested_call: str) -> Call:
        """The call that a notice suggests, with the tool name exactly as it is written there."""
        tool, _, arguments = suggested_call.partition(" ")
        if self._style.shell and not tool.endswith("freeboard_read"):
            return self._style.shell(suggested_call)
        return self._style.call("freeboard_read", json.loads(arguments))._replace(name=tool)

    def _step(self, purpose: str, call: Call, expected: str) -> StepGenerator:
        prompt = yield call
        sent, result = last_exchange(prompt)
        self.steps.append(Step(purpose, sent, expected, result))
        return prompt


def last_exchange(prompt: Prompt) -> tuple[str, str]:
    """The last call, and its result."""
    index = max(index for index, part in enumerate(prompt.parts) if part.kind == "call")
    return prompt.parts[index].text, "\n".join(
        part.text for part in prompt.parts[index:] if part.kind == "result"
    )


def first_handle(text: str) -> str:
    """Empty if there is none, so that the step fails and the task goes on."""
    match = HANDLE.search(text)
    return match[0] if match else ""


def offers_tools(prompt: Prompt) -> bool:
    return bool(prompt.texts("tool")) or prompt.history[0].get("type") == "additional_tools"


def _long_reply(turn: int) -> str:
    """So long that stubs alone free too few tokens, and turns must be dropped."""
    return " ".join(f"In turn {turn}, batch {batch} adds up." for batch in range(40))


def _orders(start: int, end: int) -> str:
    return ",".join(json.dumps({"id": n, "cents": 7 * n}) for n in range(start, end))
