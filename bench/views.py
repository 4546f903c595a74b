"""What the first view of each shape costs: `freeboard read HANDLE`, from start to exit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.kit import shapes
from bench.kit.context import Context, run_measured, store_and_get_handle
from bench.kit.report import MB, Table, Target, format_number, ratio
from bench.kit.sampling import sample_interleaved
from testkit.errors import require
from testkit.processes import Command

SIZES = (2 * MB, 20 * MB)
TARGET_MB_PER_SECOND = 100


@dataclass(frozen=True)
class Shape:
    name: str
    make: Callable[[int], str]
    # The view of plain text is fast, and must not be timed in another's place.
    view_marker: str
    has_target: bool = False


SHAPES = [
    Shape("JSON", shapes.json_records, "characters of JSON", has_target=True),
    Shape("JSON Lines", shapes.json_lines, "It is JSON Lines", has_target=True),
    Shape("CSV of text", shapes.text_table, "It is a table", has_target=True),
    Shape("CSV of numbers", shapes.number_table, "It is a table", has_target=True),
    Shape("repetitive log", shapes.repetitive_log, "It is a log", has_target=True),
    Shape("log of all-different lines", shapes.varied_log, "It is a log", has_target=True),
    Shape("YAML", shapes.yaml, "It is YAML"),
    Shape("XML", shapes.xml, "It is XML"),
    Shape("HTML", shapes.html, "It is HTML"),
    Shape("Markdown", shapes.markdown, "It is Markdown"),
    Shape("code", shapes.code, "It is source code"),
    Shape("diff", shapes.diff, "It is a diff"),
    Shape("tree", shapes.tree, "It is an indented tree"),
    Shape("base64", shapes.encoded_image, "base64"),
]


class ViewSampler:
    """A sampler that views one stored result, and keeps the peak of its memory."""

    def __init__(self, context: Context, shape: Shape, size: int) -> None:
        self._shape = shape
        self._environment = context.new_environment()
        data = shape.make(size).encode()
        self.size = len(data)
        self.peak = 0
        self._command: Command = [
            context.freeboard,
            "read",
            store_and_get_handle(context, data, self._environment),
        ]

    def __call__(self) -> float:
        view, _, cpu_seconds, peak = run_measured(self._command, self._environment)
        require(self._shape.view_marker in view, f"{self._shape.name} got another view: {view[:300]}")
        self.peak = max(self.peak, peak)
        return cpu_seconds


def run(context: Context) -> Iterator[Table]:
    small, large = (f"{size // MB} MB" for size in SIZES)
    table = Table(
        "The first view of a stored result, in CPU time from start to exit, best of 3. Linear growth is 10, "
        "or less where the start counts. Memory is the process's peak, as a multiple of the input size.",
        ["", f"MB/s at {small}", f"MB/s at {large}", "growth", f"memory at {small}", f"memory at {large}"],
    )
    for shape in SHAPES:
        samplers = [ViewSampler(context, shape, size) for size in SIZES]
        best = [min(taken) for taken in sample_interleaved(samplers, rounds=3, warm_up=0)]
        rates = [sampler.size / seconds / MB for sampler, seconds in zip(samplers, best, strict=True)]
        target = Target(f"{TARGET_MB_PER_SECOND} MB/s at {large}", rates[1] >= TARGET_MB_PER_SECOND)
        table.add(
            shape.name,
            *map(format_number, rates),
            ratio(best[1], best[0]),
            *(ratio(sampler.peak, sampler.size) for sampler in samplers),
            target=target if shape.has_target else None,
        )
    yield table
