"""Derives questions and their answers from a file, with other parsers than freeboard's."""

import csv
import io
import json
import random
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.kit import install
from bench.questions.generator import documents, records, texts
from bench.questions.generator.question import Question

YAML_TO_JSON = """
import json, sys, yaml
documents = list(yaml.safe_load_all(sys.stdin.buffer))
json.dump(documents[0] if len(documents) == 1 else documents, sys.stdout, default=str)
"""
NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


def questions_about(file: Path, rng: random.Random) -> Iterator[Question]:
    text = file.read_bytes().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    if (data := _data(file.suffix, text)) is not None:
        return records.questions(data, rng)
    by_suffix = {
        ".diff": texts.about_diff,
        ".patch": texts.about_diff,
        ".log": texts.about_log,
        ".html": documents.about_html,
        ".md": documents.about_markdown,
        ".xml": documents.about_xml,
    }
    if file.suffix in by_suffix:
        return by_suffix[file.suffix](text, rng)
    if re.fullmatch(r"[A-Za-z0-9+/\n]+=*\n?", text):
        return texts.about_base64(text)
    return texts.about_snapshot(text, rng) if "[ref=" in text else texts.about_code(text, rng)


def _data(suffix: str, text: str) -> Any:
    if suffix in (".csv", ".tsv"):
        return _rows(text)
    if suffix in (".yaml", ".yml"):
        python = install.from_pypi("yaml", "PyYAML==6.0.5") / "python"
        return json.loads(subprocess.check_output([python, "-c", YAML_TO_JSON], input=text.encode()))
    fenced = re.search(r"^```json\n(.*?)^```", text, re.M | re.S)
    with suppress(ValueError):
        return json.loads(fenced[1] if fenced and len(fenced[1]) > 0.9 * len(text) else text)
    with suppress(ValueError):
        return [json.loads(line) for line in text.split("\n") if line]
    return None


def _rows(text: str) -> list[dict[str, object]]:
    delimiter = max(",\t;", key=text.partition("\n")[0].count)
    rows = [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row]
    has_header = not any(map(NUMBER.fullmatch, rows[0]))
    names = rows.pop(0) if has_header else [f"column {index + 1}" for index in range(len(rows[0]))]
    records = [{name: cell for name, cell in zip(names, row, strict=False) if cell} for row in rows]
    numeric = {
        name for name in names if all(NUMBER.fullmatch(record[name]) for record in records if name in record)
    }
    return [
        {name: json.loads(record[name]) if name in numeric else record[name] for name in record}
        for record in records
    ]
