"""Made-up results of every shape. Each function gives about `size` bytes, the same in every run."""

import base64
import itertools
import json
import random
import struct
import zlib
from collections.abc import Callable

from bench.kit.mcp_server import PORTS, compact, shipment

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
WORDS = random.Random(0).sample(
    ["".join(syllables) for syllables in itertools.product(_SYLLABLES, repeat=3)], 20_000
)
# As in a language, a few words are common and most are rare.
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))


def json_records(size: int) -> str:
    records = _parts(size, lambda number, _: compact(shipment(number)))
    return f'{{"shipments":[{",".join(records)}],"paging":{{"cursor":"c_81f2"}}}}'


def fenced_json(size: int) -> str:
    return f"Here are the shipments:\n```json\n{json_records(size)}\n```\nAsk for more with the cursor.\n"


def json_lines(size: int) -> str:
    return "".join(_parts(size, lambda number, _: compact(shipment(number)) + "\n"))


def text_table(size: int) -> str:
    def row(number: int, rng: random.Random) -> str:
        ship = _words(rng, 2).title()
        remark = f"{_words(rng, 3)}, {_words(rng, 4)}"
        return f'S{number:07},{ship},{rng.choice(PORTS)},{rng.choice(["due", "in", "gone"])},"{remark}"\n'

    return "code,ship,port,state,remark\n" + "".join(_parts(size, row))


def number_table(size: int) -> str:
    def row(number: int, rng: random.Random) -> str:
        readings = f"{rng.gauss(12, 4):.2f},{rng.uniform(0, 9):.3f},{rng.gauss(1013, 9):.1f}"
        return f"{number},{rng.randrange(8)},{readings},{rng.randrange(360)}\n"

    return "reading,buoy,degrees,swell,pressure,bearing\n" + "".join(_parts(size, row))


def repetitive_log(size: int) -> str:
    def line(number: int, rng: random.Random) -> str:
        if rng.random() < 0.01:
            return f"{_time(number)} ERROR the tide service timed out after {rng.randrange(900)} ms\n"
        return f"{_time(number)} INFO GET /berths/{rng.randrange(5000)} 200 in {rng.randrange(90)} ms\n"

    return _with_incidents(_parts(size, line))


def varied_log(size: int) -> str:
    """No two lines are alike, even without their digits."""
    return _with_incidents(_parts(size, lambda number, rng: f"{_time(number)} INFO {_words(rng, 8)}\n"))


def test_output(size: int) -> str:
    lines = _parts(size, lambda _, rng: f"tests/test_quay.py::test_{_words(rng, 3, '_')} PASSED\n")
    lines[len(lines) * 2 // 5] = lines[len(lines) * 2 // 5].replace("PASSED", "FAILED")
    return "".join(lines) + f"===== 1 failed, {len(lines) - 1} passed in 81.20s =====\n"


def yaml(size: int) -> str:
    def item(number: int, _: random.Random) -> str:
        record = shipment(number)
        route = "".join(f"      {key}: {port}\n" for key, port in record.pop("route").items())
        fields = "    ".join(f"{key}: {json.dumps(value)}\n" for key, value in record.items())
        return f"  - {fields}    route:\n{route}"

    return "harbour: Bergen\nshipments:\n" + "".join(_parts(size, item))


def xml(size: int) -> str:
    def case(_: int, rng: random.Random) -> str:
        name = _words(rng, 4)
        seconds = f"{rng.random():.3f}"
        return f'  <testcase classname="{rng.choice(PORTS)}" name="{name}" time="{seconds}"/>\n'

    cases = _parts(size, case)
    for index in (len(cases) // 3, len(cases) * 3 // 5):
        cases[index] = cases[index].replace(
            "/>", ">\n    <failure>expected 3, got 4</failure>\n  </testcase>"
        )
    return f'<?xml version="1.0"?>\n<testsuite name="harbour">\n{"".join(cases)}</testsuite>\n'


def html(size: int) -> str:
    def section(_: int, rng: random.Random) -> str:
        paragraphs = "".join(f'<p class="text">{_sentence(rng)} {_sentence(rng)}</p>\n' for _ in range(5))
        link = f'<a href="/{_words(rng, 1)}">{_words(rng, 2)}</a>'
        return f"<div><h2>{_words(rng, 3).title()}</h2>\n{paragraphs}{link}</div>\n"

    head = "<head><title>Harbour handbook</title><style>p { margin: 0 }</style></head>"
    return f"<!DOCTYPE html>\n<html>{head}<body>\n{''.join(_parts(size, section))}</body></html>\n"


def markdown(size: int) -> str:
    def section(number: int, rng: random.Random) -> str:
        paragraphs = "".join(f"{_sentence(rng)} {_sentence(rng)}\n\n" for _ in range(5))
        return f"{'###' if number % 4 else '##'} {_words(rng, 3).title()}\n\n{paragraphs}"

    return "# Harbour handbook\n\n" + "".join(_parts(size, section))


def code(size: int) -> str:
    def function(_: int, rng: random.Random) -> str:
        body = "".join(f"    total += {_words(rng, 1)}(berth, {rng.randrange(99)})\n" for _ in range(8))
        return f"def {_words(rng, 3, '_')}(berth):\n    total = 0\n{body}    return total\n\n\n"

    return "import math\n\n\n" + "".join(_parts(size, function))


def diff(size: int) -> str:
    def file(number: int, rng: random.Random) -> str:
        path = f"src/{_words(rng, 2, '/')}_{number}.txt"
        removed = rng.randrange(20)
        added = rng.randint(1, 60)
        lines = "".join(f"{mark}{_words(rng, 6)}\n" for mark in f"   {'-' * removed}{'+' * added}   ")
        header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
        return f"{header}@@ -1,{removed + 6} +1,{added + 6} @@\n{lines}"

    return "".join(_parts(size, file))


def tree(size: int) -> str:
    def row(number: int, rng: random.Random) -> str:
        return (
            f"    - row [ref=e{4 * number + 3}]:\n"
            f'      - cell "{rng.choice(PORTS)}" [ref=e{4 * number + 4}]\n'
            f"      - cell [ref=e{4 * number + 5}]:\n"
            f'        - link "{_words(rng, 3)}" [ref=e{4 * number + 6}]:\n'
            f"          - /url: /berths/{number}\n"
        )

    opening = "### Page\n- Page Title: Berths\n### Snapshot\n```yaml\n- main [ref=e1]:\n  - table [ref=e2]:\n"
    return f"{opening}{''.join(_parts(size, row))}```\n"


def encoded_image(size: int) -> str:
    """A PNG of grey noise, as base64."""

    def chunk(name_and_data: bytes) -> bytes:
        length = len(name_and_data) - 4
        checksum = zlib.crc32(name_and_data)
        return length.to_bytes(4) + name_and_data + checksum.to_bytes(4)

    width = 1000
    height = size * 3 // 4000
    rng = random.Random(0)
    pixels = zlib.compress(b"".join(b"\0" + rng.randbytes(width) for _ in range(height)), 0)
    chunks = [b"IHDR" + struct.pack(">IIBxxxx", width, height, 8), b"IDAT" + pixels, b"IEND"]
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))).decode()


def _parts(size: int, make: Callable[[int, random.Random], str]) -> list[str]:
    parts: list[str] = []
    rng = random.Random(0)
    while size > 0:
        parts.append(make(len(parts), rng))
        size -= len(parts[-1])
    return parts


def _words(rng: random.Random, count: int, separator: str = " ") -> str:
    return separator.join(rng.choices(WORDS, cum_weights=_WEIGHTS, k=count))


def _sentence(rng: random.Random) -> str:
    return f"{_words(rng, rng.randint(8, 16)).capitalize()}."


def _time(tenths: int) -> str:
    return f"2026-02-01T{tenths // 36000 % 24:02}:{tenths // 600 % 60:02}:{tenths % 600 / 10:06.3f}Z"


def _with_incidents(lines: list[str]) -> str:
    for fifths, incident in [(2, "WARN the pilot roster is stale"), (3, "ERROR ledger checksum differs")]:
        index = len(lines) * fifths // 5
        lines[index] = f"{_time(index)} {incident}\n"
    return "".join(lines)
