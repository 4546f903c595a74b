"""Gathers the licences and notices of the crates in the binary, from Cargo's copies of them."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

Crate = dict[str, Any]

LEGAL_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice)(?!.*\.(rs|py|c|h)$)", re.IGNORECASE)
PREAMBLE = """This package of freeboard includes these crates, on these terms. Where one offers a choice of
licences, all are printed, and freeboard takes the permissive one.
"""
RULE = "=" * 100


def text(repository: Path, root: str, triples: list[str]) -> str:
    """The notices file for the crate `root`. Each text appears once, under the crates that have it."""
    owners: dict[str, list[str]] = defaultdict(list)
    for crate in sorted(
        bundled_crates(repository, root, triples), key=lambda crate: (crate["name"], crate["version"])
    ):
        for notice in notices_of(crate):
            owners[notice].append(f"{crate['name']} {crate['version']}")
    sections = (f"{RULE}\n{', '.join(crates)}\n{RULE}\n\n{notice}\n" for notice, crates in owners.items())
    return "\n".join([PREAMBLE, *sections])


def bundled_crates(repository: Path, root: str, triples: list[str]) -> list[Crate]:
    """Our own crates' build dependencies count too, since the tokenizers' vocabularies come from one."""
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    command += [f"--filter-platform={triple}" for triple in triples]
    metadata = json.loads(subprocess.check_output(command, cwd=repository))
    crates = {crate["id"]: crate for crate in metadata["packages"]}
    dependencies = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    ours = set(metadata["workspace_members"])
    found = set(ours)
    pending = list(ours)
    while pending:
        dependent = pending.pop()
        kinds = {None, "build"} if dependent in ours else {None}
        for dependency in dependencies[dependent]:
            if dependency["pkg"] not in found and any(
                usage["kind"] in kinds for usage in dependency["dep_kinds"]
            ):
                found.add(dependency["pkg"])
                pending.append(dependency["pkg"])
    # The metadata has what any of our crates uses, with any feature.
    command = ["cargo", "tree", "--locked", "--edges=no-dev", "--prefix=none", f"--package={root}"]
    tree = subprocess.check_output(
        [*command, *(f"--target={triple}" for triple in triples)], cwd=repository, text=True
    )
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    others = (crates[crate] for crate in found - ours)
    return [crate for crate in others if (crate["name"], f"v{crate['version']}") in used]


def notices_of(crate: Crate) -> list[str]:
    """Files in subfolders are those of the C libraries that a crate carries."""
    paths = sorted(Path(crate["manifest_path"]).parent.rglob("*"), key=Path.as_posix)
    files = [path for path in paths if LEGAL_FILE.match(path.name) and path.is_file()]
    texts = [path.read_text(encoding="utf-8", errors="replace").strip() for path in files]
    authors = ", ".join(crate["authors"]) or "its authors"
    return list(dict.fromkeys(texts)) or [f"By {authors}, under {crate['license']}. It has no licence file."]
