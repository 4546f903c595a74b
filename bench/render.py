"""`freeboard render` beside prompt-tsx with o200k, and how its time grows with the number of messages."""

import itertools
import json
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from bench.kit import install, machine, texts, tokenizing
from bench.kit.context import Context
from bench.kit.findings import Comparison, Finding, Growth
from bench.kit.report import Table, Target, milliseconds, ratio
from bench.kit.sampling import medians
from testkit import procfs
from testkit.errors import require
from testkit.json_lines import JsonLinesProcess
from testkit.processes import REPOSITORY, Command, find_program

Node = dict[str, Any]
Shape = Callable[[list[str], list[int]], list[Node]]

INTEROP = REPOSITORY / "interop"
PACKAGES = ["@vscode/prompt-tsx", "gpt-tokenizer"]
WORDS_PER_MESSAGE = 80
COMPARED_MESSAGES = 10_000
SIZES = [1_000, 10_000, 100_000]
UNLIMITED_BUDGET = 10**9


def plain(contents: list[str], priorities: list[int]) -> list[Node]:
    return [
        {"type": ("user", "assistant")[number % 2], "priority": priority, "children": [content]}
        for number, (content, priority) in enumerate(zip(contents, priorities, strict=True))
    ]


def linked_pairs(contents: list[str], priorities: list[int]) -> list[Node]:
    """As prompt-tsx asks for them. Its link works one way only, so each result ranks below its call."""
    tree: list[Node] = []
    for number in range(0, len(contents), 2):
        key = f"call-{number}"
        priority = priorities[number]
        call = {
            "id": key,
            "name": "search",
            "arguments": json.dumps({"for": contents[number]}),
            "keepWith": key,
        }
        result = {"type": "tool", "toolCallId": key, "children": [contents[number + 1]]}
        tree.append({"type": "assistant", "priority": priority + 0.5, "toolCalls": [call]})
        tree.append({"type": "keepWith", "key": key, "priority": priority, "children": [result]})
    return tree


class Prompt:
    """A tree with a budget of half its size. Every render of it has to give the same."""

    def __init__(self, shape: Shape, messages: int, ours: JsonLinesProcess) -> None:
        rng = random.Random(0)
        words = texts.words()
        contents = [" ".join(rng.choices(words, k=WORDS_PER_MESSAGE)) for _ in range(messages)]
        self.case: Node = {
            "tokenizer": "o200k",
            "tree": shape(contents, rng.sample(range(messages), messages)),
        }
        _, whole = ours.exchange(self.case | {"budget": UNLIMITED_BUDGET})
        require(len(whole.get("messages", [])) == messages, f"not all messages came back: {whole!s:.300}")
        self._messages = messages
        self.case["budget"] = whole["tokenCount"] // 2
        self._first: tuple[int, list[Node]] | None = None

    def sampler_for(self, renderer: JsonLinesProcess) -> Callable[[], float]:
        def sampler() -> float:
            seconds, answer = renderer.exchange(self.case)
            require(answer["ok"], f"a render failed: {answer}")
            tokens = answer["tokenCount"]
            kept = answer["messages"]
            budget = self.case["budget"]
            require(0.99 * budget <= tokens <= budget, f"{tokens:,} tokens for a budget of {budget:,}")
            require(
                0.45 < len(kept) / self._messages < 0.55, f"{len(kept):,} of {self._messages:,} were kept"
            )
            self._first = self._first or (tokens, kept)
            require(self._first == (tokens, kept), "two renders of one prompt differ")
            return seconds

        return sampler


def run(context: Context) -> Iterator[Finding]:
    prompt, ours, theirs = compare(context, plain, rounds=5)
    floor = tokenizing.floor(context, [message["children"] for message in prompt.case["tree"]])
    yield Comparison(
        f"Rendering {COMPARED_MESSAGES:,} messages", ours, "prompt-tsx", theirs, "1/40", ours / floor
    )
    yield from growth(context, plain, "Rendering")


def run_pairs(context: Context) -> Iterator[Finding]:
    _, ours, theirs = compare(context, linked_pairs, rounds=1)
    table = Table("One run.", ["", "freeboard", "prompt-tsx", "times as fast"])
    cells = milliseconds(ours), milliseconds(theirs), ratio(theirs, ours)
    table.add(f"{COMPARED_MESSAGES:,} messages", *cells, target=Target("≥ 200", theirs >= 200 * ours))
    yield table
    yield from growth(context, linked_pairs, "Rendering linked tool pairs")


def freeboard(context: Context) -> JsonLinesProcess:
    return JsonLinesProcess([context.freeboard, "render"], context.new_environment())


def prompt_tsx(context: Context) -> Command:
    """The driver of the differential test, with the versions that it pins."""
    pinned = json.loads((INTEROP / "package.json").read_bytes())["devDependencies"]
    modules = install.from_npm("prompt-tsx", *(f"{name}@{pinned[name]}" for name in PACKAGES))
    driver = shutil.copytree(INTEROP / "prompt-tsx", modules.with_name("driver"), dirs_exist_ok=True)
    node = find_program("node")
    context.versions.extend([*(f"{name} {pinned[name]}" for name in PACKAGES), machine.version_of(node)])
    return [node, driver / "main.mjs"]


def compare(context: Context, shape: Shape, rounds: int) -> tuple[Prompt, float, float]:
    with (
        freeboard(context) as ours,
        JsonLinesProcess(prompt_tsx(context), context.new_environment(), timeout=1200) as theirs,
    ):
        # Lets Node load the vocabulary and compile the hot code, at a size that takes a second.
        Prompt(shape, SIZES[0], ours).sampler_for(theirs)()
        prompt = Prompt(shape, COMPARED_MESSAGES, ours)
        fast, slow = medians(
            [prompt.sampler_for(ours), prompt.sampler_for(theirs)], context.rounds(rounds), warm_up=0
        )
    return prompt, fast, slow


def growth(context: Context, shape: Shape, label: str) -> Iterator[Growth]:
    with freeboard(context) as sizer:
        prompts = [Prompt(shape, size, sizer) for size in SIZES]
    with ExitStack() as stack:
        # One process for each size, so that each has its own peak.
        renderers = [stack.enter_context(freeboard(context)) for _ in SIZES]
        times = medians(list(map(Prompt.sampler_for, prompts, renderers)), context.rounds(5))
        peaks = [procfs.peak_resident_bytes(renderer.pid) for renderer in renderers]
    for small, large in itertools.pairwise(zip(SIZES, times, peaks, strict=True)):
        sizes, seconds, peak_bytes = zip(small, large, strict=True)
        yield Growth(label, f"{sizes[0]:,} to {sizes[1]:,} messages", seconds, peak_bytes)
