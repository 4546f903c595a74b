"""Counting o200k tokens: beside the fastest crate for each kind of text, and whether it stays linear."""

from collections.abc import Iterator
from functools import partial

from bench.counting import samples
from bench.kit import texts, tokenizing
from bench.kit.client import Client
from bench.kit.context import SERVER_COMMAND, Context, run_measured
from bench.kit.findings import Comparison, Finding, Growth
from bench.kit.report import MB, Table, milliseconds, ratio
from bench.kit.sampling import medians
from testkit.errors import require
from testkit.processes import find_program

ONE_LINE = "The tide turns at six.\n"
KINDS = {
    "prose": samples.prose,
    "code": samples.code,
    "JSON": samples.json_records,
    "CJK": samples.cjk,
    "Russian": samples.russian,
}
SIZES = (MB // 2, 5 * MB)
ROUNDS = 5


class CountSampler:
    """A sampler of `freeboard count` on one text, which keeps the peak of its memory."""

    def __init__(self, context: Context, text: str) -> None:
        self.path = context.new_folder() / "text"
        self.path.write_bytes(text.encode())
        self.peak = 0
        self._context = context
        self._environment = context.new_environment()
        self._tokens = tokenizing.reference_count(context, self.path)

    def __call__(self) -> float:
        done = run_measured([self._context.freeboard, "count", self.path], self._environment)
        require(done.stdout == str(self._tokens), f"{done.stdout[:100]!r} tokens, not {self._tokens}")
        self.peak = max(self.peak, done.peak_bytes)
        return done.seconds


def run(context: Context) -> Iterator[Finding]:
    context.versions.extend(map(" ".join, tokenizing.CRATES.items()))
    crates = Table("Each crate's time, relative to the fastest crate.", ["", "tokens", *tokenizing.CRATES])
    with Client(SERVER_COMMAND, context.new_environment()) as direct:
        [floor] = medians([partial(direct.time_copy, SIZES[1])], rounds=21)
    for kind, make in KINDS.items():
        text = make(SIZES[1])
        small, large = (CountSampler(context, texts.clip(text, size)) for size in SIZES)
        tokens, seconds = tokenizing.one_pass(context, large.path, ROUNDS)
        ours = seconds["freeboard"]
        (theirs, fastest) = min((seconds[crate], crate) for crate in tokenizing.CRATES)
        yield Comparison(f"Counting {SIZES[1] // MB} MB of {kind}", ours, fastest, theirs, "1", ours / floor)
        yield growth(context, kind, small, large)
        crates.add(kind, f"{tokens:,}", *(ratio(seconds[crate], theirs) for crate in tokenizing.CRATES))
    yield growth(context, "one letter", *(CountSampler(context, samples.one_letter(size)) for size in SIZES))
    yield crates
    yield startup_time(context)


def growth(context: Context, kind: str, small: CountSampler, large: CountSampler) -> Growth:
    short, long = medians([small, large], context.rounds(ROUNDS), warm_up=0)
    sizes = f"{SIZES[0] / MB:g} to {SIZES[1] / MB:g} MB"
    return Growth(f"Counting {kind}", sizes, (short, long), (small.peak, large.peak))


def startup_time(context: Context) -> Table:
    count_sampler = CountSampler(context, ONE_LINE)
    cat = find_program("cat")
    environment = context.new_environment()

    def time_cat() -> float:
        done = run_measured([cat, count_sampler.path], environment)
        require(done.stdout == ONE_LINE.strip(), f"cat printed {done.stdout!r}")
        return done.seconds

    table = Table("From process start to exit, with nothing preloaded.", ["", "freeboard count", "cat"])
    table.add(
        "one line", *map(milliseconds, medians([count_sampler, time_cat], context.rounds(100), warm_up=3))
    )
    return table
