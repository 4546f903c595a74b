"""What reaches the provider once a conversation has outgrown the window."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from bench.kit.report import Table, Target, milliseconds
from bench.llm.contenders import Contender, Outcome, replay
from bench.llm.history import API_NAMES, Api, History, giant_chinese, giant_json, turn
from bench.llm.inspection import Inspection
from bench.llm.testbed import WINDOW, Testbed

SIZES = [160_000, 300_000]
MEASURED_TURNS = 20
TURNS_BEFORE_A_GIANT = 3
GIANT_RESULTS = {"JSON": giant_json, "Chinese": giant_chinese}

DEFECTS: dict[str, Callable[[Inspection], bool]] = {
    "over": lambda inspection: inspection.message_tokens > WINDOW,
    "over with tools": lambda inspection: inspection.tokens > WINDOW,
    "broken pairs": lambda inspection: not inspection.has_paired_calls,
    "task lost": lambda inspection: not inspection.has_task,
}
ANTHROPIC_DEFECTS = DEFECTS | {"marker lost": lambda inspection: not inspection.ends_in_a_marker}


def measure(testbed: Testbed) -> Iterator[Table]:
    for api in API_NAMES:
        with ExitStack() as stack:
            starts = [testbed.freeboard(), testbed.headroom(), testbed.headroom("token")]
            proxies: list[Contender] = [testbed.direct(), *map(stack.enter_context, starts)]
            # They take OpenAI's messages alone.
            functions = stack.enter_context(testbed.trimmers()) if api == "chat" else []
            yield from long_history(testbed, api, proxies, functions)
            yield giant_results(api, [*proxies, *functions])


def long_history(
    testbed: Testbed, api: Api, proxies: Sequence[Contender], functions: Sequence[Contender]
) -> Iterator[Table]:
    n_replayed = 0
    for tokens in SIZES:
        history = testbed.history("long", tokens)
        end = len(history.turns) + 1
        outcomes = replay(proxies, api, history, range(n_replayed, end))
        # A function remembers nothing, so it needs only the earlier turn that its prefix is compared with.
        outcomes += replay(functions, api, history, range(end - MEASURED_TURNS - 1, end))
        n_replayed = end
        measured = {
            contender.name: taken[-MEASURED_TURNS:]
            for contender, taken in zip([*proxies, *functions], outcomes, strict=True)
        }
        yield history_table(api, measured)


def history_table(api: Api, measured: dict[str, list[Outcome]]) -> Table:
    defects = DEFECTS if api == "chat" else ANTHROPIC_DEFECTS
    first, *_, last = (outcome.inspection for outcome in measured["direct"])
    table = Table(
        f"{API_NAMES[api]}: {MEASURED_TURNS} turns in which the messages grow from {first.message_tokens:,} "
        f"to {last.message_tokens:,} tokens, beside {last.tool_tokens:,} of tool definitions. The window "
        f"is {WINDOW:,}. Faults and changes are counted in turns.",
        ["", "median time", "messages of the last turn", *defects, "prefix changed"],
    )
    for name, outcomes in measured.items():
        inspections = [outcome.inspection for outcome in outcomes]
        counts = [sum(map(has_defect, inspections)) for has_defect in defects.values()]
        table.add(
            name,
            milliseconds(statistics.median(outcome.seconds for outcome in outcomes)),
            f"{inspections[-1].message_tokens:,}",
            *map(str, [*counts, sum(not sent.keeps_prefix for sent in inspections)]),
            target=Target("no fault", not any(counts)) if name == "freeboard" else None,
        )
    return table


def giant_results(api: Api, contenders: Sequence[Contender]) -> Table:
    columns = []
    for kind, giant in GIANT_RESULTS.items():
        history = History(kind, [*map(turn, range(TURNS_BEFORE_A_GIANT)), giant()])
        outcomes = replay(contenders, api, history, range(len(history.turns) + 1))
        columns.append([taken[-1].inspection for taken in outcomes])
    caption = f"{API_NAMES[api]}: tokens of messages that are sent when the newest result is a giant."
    table = Table(caption, ["", *GIANT_RESULTS])
    for contender, *inspections in zip(contenders, *columns, strict=True):
        target = None
        if contender.name == "freeboard":
            target = Target("no fault", not any(map(giant_result_defects, inspections)))
        cells = [", ".join([f"{sent.message_tokens:,}", *giant_result_defects(sent)]) for sent in inspections]
        table.add(contender.name, *cells, target=target)
    return table


def giant_result_defects(inspection: Inspection) -> list[str]:
    defects = {
        "over": inspection.tokens > WINDOW,
        "broken pairs": not inspection.has_paired_calls,
        "task lost": not inspection.has_task,
        "result lost": not inspection.ends_in_a_result,
    }
    return [defect for defect, is_present in defects.items() if is_present]
