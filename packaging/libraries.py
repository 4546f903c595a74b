"""Builds the packages named freeboard, for Python and for Node, for this machine's platform.

    python3 packaging/libraries.py --out dist

It needs Cargo, maturin and npm.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import package
from package import REPOSITORY, TARGETS, Binary, File, PackagingError, file_of_lines

NODE = REPOSITORY / "bindings/node"
KINDS = ["python", "node"]


def run(program: str, *arguments: str | Path, folder: Path = REPOSITORY) -> str:
    # This also finds npm.cmd on Windows.
    found = shutil.which(program)
    if not found:
        raise PackagingError(f"{program} is not on the PATH. Install it and run this again.")
    return subprocess.check_output([found, *arguments], cwd=folder, text=True)


def build(profile: str) -> tuple[Binary, File]:
    """The jq child, and the native module for Node."""
    crates = ["--package=freeboard-bindings", "--package=freeboard-node"]
    output = run(
        "cargo",
        "build",
        "--locked",
        f"--profile={profile}",
        "--message-format=json-render-diagnostics",
        *crates,
    )
    messages = [json.loads(line) for line in output.splitlines()]
    built = {message["target"]["name"]: message for message in messages if "filenames" in message}
    triple = run("rustc", "--print", "host-tuple").strip()
    jq_child = package.read_binary(f"{triple}={built['freeboard-jq']['executable']}")
    return jq_child, File(Path(built["freeboard_node"]["filenames"][0]).read_bytes())


def wheel(jq_child: Binary, profile: str) -> tuple[str, bytes]:
    """maturin's wheel, with the jq child and the licences added."""
    with tempfile.TemporaryDirectory() as folder:
        run(
            "maturin",
            "build",
            "--locked",
            f"--profile={profile}",
            "--out",
            folder,
            folder=REPOSITORY / "bindings/python",
        )
        [built] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(built) as packed:
            files = {name: File(packed.read(name)) for name in packed.namelist()}
    [record] = [name for name in files if name.endswith(".dist-info/RECORD")]
    del files[record]
    info = record.removesuffix("/RECORD")
    files[f"freeboard/{jq_child.path.name}"] = jq_child.file
    files |= package.licences(f"{info}/licenses", [jq_child], "freeboard-python")
    return built.name, package.wheel_bytes(files, info)


def npm_packages(jq_child: Binary, module: File) -> Iterator[tuple[str, bytes]]:
    """One that is the same everywhere, and one with this platform's native files."""
    project = package.read_project()
    target = jq_child.target
    name = native_name(target)
    manifest: dict[str, object] = {"name": name, **project._asdict(), "os": [target.os], "cpu": [target.cpu]}
    licences = package.licences("package", [jq_child], "freeboard-node")
    native = {
        "package/package.json": file_of_lines(json.dumps(manifest, indent=2)),
        "package/freeboard.node": module,
        f"package/{jq_child.path.name}": jq_child.file,
    }
    yield f"{name}-{project.version}.tgz", package.tar_gz_bytes(native | licences)

    run("npm", "ci", "--ignore-scripts", "--include=dev", folder=NODE)
    shutil.rmtree(NODE / "dist", ignore_errors=True)
    run("npm", "run", "build", folder=NODE)
    manifest = json.loads((NODE / "package.json").read_bytes())
    del manifest["scripts"], manifest["devDependencies"]
    manifest["version"] = project.version
    manifest["optionalDependencies"] = {native_name(target): project.version for target in TARGETS.values()}
    compiled = sorted(path for path in (NODE / "dist").rglob("*") if path.is_file())
    files = {
        "package/package.json": file_of_lines(json.dumps(manifest, indent=2)),
        **{f"package/{path.relative_to(NODE).as_posix()}": package.text_file(path) for path in compiled},
        **{name: file for name, file in licences.items() if "LICENSE" in name},
    }
    yield f"freeboard-{project.version}.tgz", package.tar_gz_bytes(files)


def native_name(target: package.Target) -> str:
    return f"freeboard-native-{target.os}-{target.cpu}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    parser.add_argument("--only", choices=KINDS)
    parser.add_argument("--profile", default="release", help="Cargo's profile; dev is quicker to build")
    options = parser.parse_args()
    # maturin dates what it writes by this.
    os.environ.setdefault("SOURCE_DATE_EPOCH", str(package.EPOCH))
    try:
        jq_child, module = build(options.profile)
        made = [] if options.only == "node" else [wheel(jq_child, options.profile)]
        made += [] if options.only == "python" else npm_packages(jq_child, module)
        options.out.mkdir(parents=True, exist_ok=True)
        for name, content in made:
            (options.out / name).write_bytes(content)
            print(options.out / name)
    except (OSError, PackagingError, subprocess.CalledProcessError) as error:
        sys.exit(f"libraries.py: {error}")


if __name__ == "__main__":
    main()
