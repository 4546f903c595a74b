"""Texts to count. They are varied, because a counter with a cache races through a few repeated pieces."""

import gettext
import itertools
import random
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics

from bench.kit import install, mcp_server, texts

# For its translations. It is never run.
DJANGO_VERSION = "5.2.7"

State = tuple[str, ...]


def prose(size: int) -> str:
    """English, after Python's reference manual and the repository's comments."""
    return _joined(_sentences(), " ", size)


def code(size: int) -> str:
    """The repository's Rust, then Python's standard library."""
    library = Path(sysconfig.get_path("stdlib"))
    modules = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    sources = (module.read_text("utf-8", errors="ignore") for module in itertools.cycle(modules))
    return _joined(itertools.chain([texts.rust_sources()], sources), "\n", size)


def json_records(size: int) -> str:
    """As an issue tracker lists them: hashes, times, links, numbers and sentences."""
    rng = random.Random(0)
    sentences = _sentences()
    words = [word for word in texts.words() if word.isalpha()]

    def record(number: int) -> str:
        owner = "-".join(rng.choices(words, k=2)).lower()
        day = f"20{rng.randint(15, 26)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
        return mcp_server.compact(
            {
                "id": rng.randrange(10**9),
                "url": f"https://example.com/{owner}/{rng.choice(words)}/issues/{number}",
                "title": next(sentences)[:80],
                "author": {"login": owner, "is_member": rng.random() < 0.3},
                "labels": rng.choices(words, k=rng.randrange(4)),
                "commit": rng.randbytes(20).hex(),
                "updated_at": f"{day}T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z",
                "score": round(rng.expovariate(0.1), 3),
                "body": next(sentences),
            }
        )

    return _joined(map(record, itertools.count()), ",", size)


def cjk(size: int) -> str:
    """Lines of Chinese, Japanese and Korean."""
    languages = [
        _markov_chain(_translations(language), order=2) for language in ("zh_Hans", "zh_Hant", "ja", "ko")
    ]
    return _joined(("".join(next(chain)) for chain in itertools.cycle(languages)), "\n", size)


def russian(size: int) -> str:
    return _joined(map("".join, _markov_chain(_translations("ru"), order=4)), "\n", size)


def one_letter(size: int) -> str:
    return "a" * size


def _sentences() -> Iterator[str]:
    source = " ".join([*topics.values(), *texts.words()])
    sentences = [tuple(f"{sentence}.".split()) for sentence in source.split(". ")]
    return map(" ".join, _markov_chain(sentences, order=1))


def _translations(language: str) -> list[str]:
    environment = install.from_pypi("django", f"django=={DJANGO_VERSION}").parent
    messages = set()
    for path in environment.glob(f"lib/*/site-packages/django/**/locale/{language}/*/*.mo"):
        with path.open("rb") as file:
            messages.update(vars(gettext.GNUTranslations(file))["_catalog"].values())
    # Not the headers, which are mostly ASCII, nor placeholders and markup.
    return sorted(
        text for text in messages if len(text.encode()) > 1.5 * len(text) and not set(text) & set("%{<")
    )


def _markov_chain(examples: Iterable[Sequence[str]], order: int) -> Iterator[list[str]]:
    """Each word or character follows the last `order` as often as it does in the examples."""
    followers: dict[State, list[tuple[str, State] | None]] = defaultdict(list)
    start = ("",) * order
    rng = random.Random(0)
    for example in examples:
        state = start
        for item in example:
            after = (*state[1:], item)
            followers[state].append((item, after))
            state = after
        followers[state].append(None)
    while True:
        generated = []
        state = start
        while step := rng.choice(followers[state]):
            item, state = step
            generated.append(item)
        yield generated


def _joined(pieces: Iterator[str], separator: str, size: int) -> str:
    taken = []
    bytes_left = size
    while bytes_left > 0:
        taken.append(next(pieces) + separator)
        bytes_left -= len(taken[-1].encode())
    return texts.clip("".join(taken), size)
