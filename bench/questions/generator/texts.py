"""Questions about logs, diffs, code, browser snapshots and base64."""

import base64
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from bench.questions.generator.question import Question, quoted, sample_up_to, starts_as_one_of

LEVELS = {"error": r"\b(ERROR|FATAL)\b|\berror: ", "warning": r"\bWARN(ING)?\b|\bwarning: "}
MAGIC = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG", b"GIF8": "GIF", b"%PDF": "PDF"}


def about_log(text: str, rng: random.Random) -> Iterator[Question]:
    lines = text.rstrip("\n").split("\n")
    for level, pattern in LEVELS.items():
        # Not within a string, as in the source that a compiler quotes.
        unquoted = rf'^(?:[^"]|"[^"]*")*?({pattern})'
        marked = [(line, found) for line in lines if (found := re.search(unquoted, line))]
        if not marked:
            continue
        by_message = defaultdict(list)
        for line, found in marked:
            by_message[re.sub(r"\d+", "0", line[found.start(1) :])].append(line)
        least = min(map(len, by_message.values()))
        rarest = [line for same in by_message.values() if len(same) == least for line in same]
        yield _line("error or warning", f"What is the rarest {level}?", rarest)
        yield _line("error or warning", f"What is the first {level}?", [marked[0][0]])
        yield Question("count", f"How many lines report {level}s?", len(marked))
    if failed := sorted(set(re.findall(r"(\S+::\S+) FAILED", text))):
        yield Question("failing test", "Which tests failed?", failed)
    yield _line("line", "What is the last line?", lines[-1:])
    yield from _about_rare_words(lines, rng)


def about_code(text: str, rng: random.Random) -> Iterator[Question]:
    lines = text.split("\n")
    places = defaultdict(list)
    for number, line in enumerate(lines, 1):
        for name in re.findall(r"\b(?:def|fn|func|function|class) (\w+)(?= ?[({:<]| extends)", line):
            places[name].append(number)
    for name in sample_up_to(rng, [name for name, numbers in places.items() if len(numbers) == 1], 3):
        yield Question("definition", f"On which line is {quoted(name)} defined?", places[name][0])
    yield from _about_rare_words(lines, rng)


def about_diff(text: str, rng: random.Random) -> Iterator[Question]:
    added: dict[str, list[str]] = {}
    for part in re.split(r"^diff --git ", text, flags=re.M)[1:]:
        path = part.partition("\n")[0].rpartition(" b/")[2]
        added[path] = re.findall(r"^\+(.*)", part.partition("\n@@")[2], re.M)
    if not added:
        return
    yield Question("count", "How many files are changed?", len(added))
    most = max(map(len, added.values()))
    largest = [path for path, lines in added.items() if len(lines) == most]
    yield Question("changed file", "Which file gains the most lines?", largest, starts_as_one_of)
    for path in sample_up_to(rng, added, 2):
        asked = f"How many lines are added to {quoted(path)}?"
        yield Question("changed file", asked, len(added[path]))
    candidates = [
        (path, line.strip()) for path in added for line in added[path] if 30 <= len(line.strip()) <= 90
    ]
    for path, line in [
        candidate for candidate in sample_up_to(rng, candidates, 50) if text.count(candidate[1]) == 1
    ][:3]:
        yield Question("changed file", f"Which file gains {quoted(line)}?", path)


def about_snapshot(text: str, rng: random.Random) -> Iterator[Question]:
    links = re.findall(r'- link "([^"\\\n]+)" \[ref=(\w+)\].*\n\s*- /url: ([^"\s]+)$', text, re.M)
    unique = [link for link in links if text.count(f'link "{link[0]}"') == 1]
    for name, ref, _ in sample_up_to(rng, unique, 2):
        yield Question("element", f"What is the ref of the link {quoted(name)}?", ref)
    for name, _, url in sample_up_to(rng, unique, 2):
        yield Question("element", f"Where does the link {quoted(name)} lead?", url)
    yield Question("count", "How many links are there?", len(re.findall(r"^\s*- '?link\b", text, re.M)))
    if title := re.search(r"Page Title: (.+)", text):
        yield Question("single value", "What is the page's title?", title[1])


def about_base64(text: str) -> Iterator[Question]:
    start = base64.b64decode(text[:16])
    for magic, kind in MAGIC.items():
        if start.startswith(magic):
            yield Question("single value", "What kind of file is this?", kind)


def _about_rare_words(lines: list[str], rng: random.Random) -> Iterator[Question]:
    words = [dict.fromkeys(re.findall(r"\w+", line)) for line in lines]
    counts = Counter(word for of_line in words for word in of_line)
    rare = [
        (word, number)
        for number, of_line in enumerate(words, 1)
        for word in of_line
        if counts[word] == 1 and re.fullmatch(r"[A-Za-z_]{6,40}", word)
    ]
    for word, number in sample_up_to(rng, rare, 2):
        yield Question("line", f"Which line mentions {quoted(word)}?", number)


def _line(kind: str, text: str, right: list[str]) -> Question:
    return Question(kind, text, right, starts_as_one_of)
