"""Reads the views of logs, diffs, code, trees, XML and prose."""

import html
import json
import re
from contextlib import suppress

from bench.questions.reader.session import NoAnswer, Session, find, literal, number, numbered

WORDS_FOR = {"error": r"(?i)\b(error|fatal)[: ]", "warning": r"(?i)\bwarn(ing)?[: ]"}
DEFINING = r"\b(?:def|fn|func|function|class) "
PASSAGES = 3


def rarest(session: Session, level: str) -> object:
    shown = re.findall(r"^\d+(?: \(×([\d,]+)[^)]*\))?: (.*)", session.part("excerpt"), re.M)
    counted = [(number(count or "1"), line) for count, line in shown if re.search(WORDS_FOR[level], line)]
    return _first(sorted(counted))[1]


def first(session: Session, level: str) -> object:
    return _first(numbered(session.read(grep=WORDS_FOR[level], limit=1, context=0)))[1]


def count_of_level(session: Session, level: str) -> object:
    with suppress(NoAnswer):
        return number(find(rf"([\d,]+) {level} lines?", session.view))
    return _count_matches(session, WORDS_FOR[level])


def failed_tests(session: Session) -> object:
    if "It is XML" not in session.view:
        pattern = r"(\S+) FAILED"
        names = re.findall(pattern, session.view) or re.findall(pattern, session.read(grep="FAILED"))
        return sorted(set(names))
    pattern = r'<testcase[^>]* name="([^"]*)"[^>]*>\s*(?:\d+:\s*)?<failure'
    names = re.findall(pattern, session.view)
    if len(names) != count_of_elements(session, "failure"):
        names = re.findall(pattern, session.read(grep="<failure", context=1))
    return sorted(set(map(html.unescape, names)))


def last_line(session: Session) -> object:
    last = number(find(r"in ([\d,]+) lines", session.view))
    return dict(numbered(session.view)).get(last) or session.read(lines=str(last)).rstrip().split("\n")[-1]


def line_with(session: Session, word: str) -> object:
    return _locate(session, rf"\b{word}\b")[0]


def definition(session: Session, name: str) -> object:
    return _locate(session, rf"{DEFINING}{name}\b")[0]


def count_of_files(session: Session) -> object:
    return number(find(r"a diff of ([\d,]+) file", session.view))


def largest_change(session: Session) -> object:
    files = _files(session)
    if len(files) == count_of_files(session):
        return max(files, key=lambda file: file[3])[2]
    return session.jq(f"{_FILES} | max_by(.added).path")


def lines_added(session: Session, path: str) -> object:
    listed = [added for _, _, name, added in _files(session) if name == path]
    return listed[0] if listed else session.jq(f"{_FILES}[] | select(.path == {json.dumps(path)}).added")


def file_with(session: Session, text: str) -> object:
    line_number = _locate(session, literal(text))[0]
    listed = [path for start, end, path, _ in _files(session) if start <= line_number <= end]
    header = (
        f'split("\\n")[:{line_number}] | map(select(startswith("diff --git"))) | last | split(" b/") | last'
    )
    return listed[0] if listed else session.jq(header)


def link_ref(session: Session, name: str) -> object:
    return find(r"\[ref=(\w+)\]", _locate(session, literal(f'link "{name}"'))[1])


def link_address(session: Session, name: str) -> object:
    link = literal(f'link "{name}"')
    return find(rf"{link}.*\n.*/url: (.+)", session.read(grep=link, context=1))


def count_of_links(session: Session) -> object:
    with suppress(NoAnswer):
        return number(find(r"\blink ×(\d+(?:,\d{3})*)", session.view))
    return _count_matches(session, r"- '?link\b")


def title(session: Session) -> object:
    return find(r"(?:titled|Page Title): (.+)", session.view)


def kind_of_file(session: Session) -> object:
    return find(r"of an? (\w+) (?:image|document)", session.view)


def count_of_elements(session: Session, tag: str) -> object:
    counts = re.findall(rf"^\d+: \S*/{literal(tag)} ×([\d,]+)", session.view, re.M)
    return sum(map(number, counts)) if counts else _count_matches(session, rf"<{literal(tag)}\b")


def attribute(session: Session, field: str, tag: str, name: str) -> object:
    # Any character that XML may write as an entity.
    written = re.sub(r"""[<>&"']""", "(?:.|&#?\\\\w+;)", literal(name))
    line = _locate(session, rf'<{literal(tag)}\b.* name="{written}"')[1]
    return html.unescape(find(rf' {literal(field)}="([^"]*)"', line))


def total_of_attribute(session: Session, field: str, tag: str) -> object:
    with suppress(NoAnswer):
        return number(find(rf"/{literal(tag)} ×.*@{literal(field)} [^;]*sum ([\d,.]*\d)", session.view))
    pattern = json.dumps(rf'<{literal(tag)}\b[^>]* {literal(field)}="([^"]*)"')
    return session.jq(f'[match({pattern}; "g").captures[0].string | tonumber] | add')


def fact(session: Session, words: str) -> object:
    for _, line in numbered(session.part("start")):
        if _has_all(line, words) and not line.endswith("…"):
            return line
    return _search(session, words)[1]


def section_about(session: Session, words: str) -> object:
    return _search(session, words)[0]


def opening(session: Session, heading: str) -> object:
    source = {"jq": ".text"} if "It is HTML" in session.view else {}
    pattern = rf"#+ {literal(heading)}$"
    listed = [line_number for line_number, line in numbered(session.view) if re.match(pattern, line)]
    line_number = (
        listed[0] if listed else _first(numbered(session.read(**source, grep=f"^{pattern}", context=0)))[0]
    )
    for length in (6, 40):
        page = session.read(**source, lines=f"{line_number + 1}-{line_number + length}")
        prose = re.sub(r"<!--.*?(-->|\Z)|^```.*?(^```|\Z)", "", page, flags=re.M | re.S)
        with suppress(NoAnswer):
            return find(r"^(?!#|\[freeboard\]|Next: |These are lines)(.*\S.*)", prose)
    raise NoAnswer


_FILES = (
    r'("\n" + . | split("\ndiff --git ")[1:] | map(split("\n") | {path: (.[0] | split(" b/") | last), '
    r'added: (map(select(startswith("+") and (startswith("+++ ") | not))) | length)}))'
)


def _files(session: Session) -> list[tuple[int, int, str, int]]:
    """The first and last line, the path and the lines added of each file that the view lists."""
    found = re.findall(r"^(\d+)-(\d+): (.+) \+([\d,]+) -", session.part("files"), re.M)
    return [(int(start), int(end), path, number(added)) for start, end, path, added in found]


def _search(session: Session, words: str) -> tuple[str, str]:
    """The headings above a line with all the words, and that line. Failing that, it reads more passages."""
    for page in ({"limit": PASSAGES}, {"limit": 2 * PASSAGES, "offset": PASSAGES}):
        headings = ""
        for line in session.read(search=words, **page).split("\n"):
            if line.startswith("--- line"):
                headings = line
            elif headings and _has_all(line, words):
                return headings, line
    raise NoAnswer


def _has_all(line: str, words: str) -> bool:
    return all(word.lower() in line.lower() for word in words.split())


def _locate(session: Session, pattern: str) -> tuple[int, str]:
    shown = [(line_number, line) for line_number, line in numbered(session.view) if re.search(pattern, line)]
    return _first(shown or numbered(session.read(grep=pattern, context=0)))


def _count_matches(session: Session, pattern: str) -> object:
    return number(find(r"(?:Matches \S+ of|\]) ([\d,]+)", session.read(grep=pattern, limit=1, context=0)))


def _first(lines: list[tuple[int, str]]) -> tuple[int, str]:
    if not lines:
        raise NoAnswer
    return lines[0]
