"""The processor time of common jq builtins: `freeboard read --jq` beside jq, from start to exit."""

import json
from collections.abc import Iterator

from bench.kit import install
from bench.kit.context import Context, run_measured, store_and_get_handle
from bench.kit.findings import Finding
from bench.kit.report import Table, Target, milliseconds, ratio
from bench.kit.sampling import medians
from bench.summing import JQ_VERSION
from testkit.errors import require
from testkit.processes import Command

RECORDS = 25_000
ROUNDS = 5
FILTERS = {
    "map": "map({id, city: .owner.city})",
    "select": 'map(select(.price > 50 and .state == "open"))',
    "group_by": "group_by(.owner.city)",
    "sort_by": "sort_by(.price)",
    "unique": "map(.owner) | unique",
    "unique_by": "unique_by(.name)",
    "min_by": "min_by(.price)",
    "add": "map(.tags) | add",
    "join": 'map(.tags | join(","))',
    "split": 'map(.name | split(" "))',
    "test": 'map(.name | test("item 1.*7"; "i"))',
    "sub": 'map(.name | sub("[0-9]+"; "n"))',
    "gsub": 'map(.name | gsub("[aeiou]"; "_"))',
    "capture": 'map(.name | capture("(?<n>[0-9]+) of (?<lot>.+)"))',
    "ascii_downcase": "map(.name | ascii_downcase)",
    "ltrimstr": 'map(.name | ltrimstr("Item "))',
    "to_entries": "map(to_entries)",
    "from_entries": "map({key: .name, value: .id}) | from_entries",
    "with_entries": 'map(with_entries(select(.key != "tags")))',
    "del": "del(.[].tags)",
    "paths": "[paths]",
    "leaf_paths": "[paths(scalars)]",
    "flatten": "map([.id, [.tags]]) | flatten",
    "tostring": "map(.id, .price | tostring)",
    "tojson": "map(tojson)",
    "tonumber": "map(.code | tonumber)",
    "@tsv": "map([.id, .name, .state, .price] | @tsv)",
    "@csv": "map([.id, .name, .state, .price] | @csv)",
    "@base64": "map(.name | @base64)",
    "INDEX": "INDEX(.id)",
    "walk": 'walk(if type == "number" then . + 1 end)',
    "any": 'map(any(.tags[]; . == "t3"))',
    "contains": 'map(.name | contains("lot 7"))',
    "index": 'map(.tags | index("t3"))',
    "=": "map(.owner.seen = true)",
    "|=": ".[].price |= . * 2",
    "+=": "reduce .[] as $record ({}; .[$record.name] += 1)",
}


def record(number: int) -> dict[str, object]:
    return {
        "id": number,
        "name": f"Item {number * 7919 % RECORDS} of lot {number % 13}",
        "state": ("open", "closed", "held")[number % 3],
        "price": number * 37 % 10_007 / 100,
        "code": f"{number * 31}",
        "tags": [f"t{number % 5}", f"t{number % 11}"],
        "owner": {"city": f"town {number % 40}", "rank": number % 9},
    }


def run(context: Context) -> Iterator[Finding]:
    jq = install.from_conda_forge(f"jq={JQ_VERSION}") / "jq"
    context.versions.append(f"jq {JQ_VERSION}")
    environment = context.new_environment()
    file = context.new_folder() / "records.json"
    file.write_text(json.dumps([record(number) for number in range(RECORDS)]))
    handle = store_and_get_handle(context, file.read_bytes(), environment)

    def compare(program: str) -> list[float]:
        commands: list[Command] = [[context.freeboard, "read", handle, "--jq", program], [jq, program, file]]
        answers = {run_measured(command, environment).stdout for command in commands}
        require(len(answers) == 1, f"{program} gave {answers}")
        samplers = [lambda each=command: run_measured(each, environment).cpu_seconds for command in commands]
        return medians(samplers, context.rounds(ROUNDS))

    table = Table(f"Processor time on {RECORDS:,} records.", ["builtin", "freeboard", "jq", "ratio"])
    for name, program in FILTERS.items():
        ours, theirs = compare(f"{program} | length")
        cells = [milliseconds(ours), milliseconds(theirs), ratio(ours, theirs)]
        table.add(f"`{name}`".replace("|", "\\|"), *cells, target=Target("ratio ≤ 1", ours <= theirs))
    yield table
