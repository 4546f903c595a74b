"""Runs every example in docs/python.md."""

import re

import pytest

from testkit.freeboard import suggested_handle
from testkit.processes import REPOSITORY
from testkit.provider.conversation import Call, Reply

SHARED, *EXAMPLES = re.findall(
    r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text("utf-8"), re.DOTALL
)
TOTAL = sum(n % 500 for n in range(5000))


def add_up(prompt):
    if not prompt.texts("tool"):
        return Reply(f"I guess {TOTAL}")
    match prompt.texts("result"):
        case []:
            return Reply("", (Call("list_orders", {}),))
        case [view]:
            return Reply(
                "", (Call("freeboard_read", {"handle": suggested_handle(view), "jq": "map(.amount) | add"}),)
            )
        case [_, total]:
            return Reply(total)


def test_there_is_one_for_each_integration():
    for module in ("langchain", "pydantic_ai", "openai_agents", "http"):
        assert any(f"freeboard.{module}" in example for example in EXAMPLES)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(1, len(EXAMPLES) + 1))
def test_example(provider, capsys, example):
    provider.script = add_up
    exec(SHARED + example, {"__name__": "example"})
    assert provider.overflowed == []
    if "print(" in example:
        assert capsys.readouterr().out.split()[-1] == str(TOTAL)
