"""Makes a wheel, an npm package and an archive from a built binary. The same input gives the same bytes.

    python3 packaging/package.py --out dist x86_64-unknown-linux-gnu=target/release/freeboard

Each target gets its own wheel and archive. One npm package carries all the binaries that are named.
"""

import argparse
import base64
import gzip
import hashlib
import io
import json
import re
import struct
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import notices

PACKAGING = Path(__file__).resolve().parent
REPOSITORY = PACKAGING.parent
NAME = "freeboard-cli"
KINDS = ["wheel", "npm", "archive"]
# 1980-01-01, the earliest time that a zip file can hold.
EPOCH = 315_532_800
GENERATED = {
    "man": "man/freeboard.1",
    "bash": "completions/freeboard.bash",
    "zsh": "completions/_freeboard",
    "fish": "completions/freeboard.fish",
    "powershell": "completions/_freeboard.ps1",
}
# Of the libraries that a manylinux wheel may count on, those that Rust links.
SYSTEM_LIBRARY = re.compile(r"(lib(c|dl|gcc_s|m|pthread|rt|util)|ld-linux-[\w-]+)\.so\.\d")


class PackagingError(Exception):
    """The input cannot be packaged with correct metadata."""


class Target(NamedTuple):
    # These two as Node.js spells them, and the third as a wheel's tag does.
    os: str
    cpu: str
    machine: str
    # The processor's number in the header of a program.
    machine_code: int


TARGETS = {
    "x86_64-unknown-linux-gnu": Target("linux", "x64", "x86_64", 0x3E),
    "aarch64-unknown-linux-gnu": Target("linux", "arm64", "aarch64", 0xB7),
    "x86_64-apple-darwin": Target("darwin", "x64", "x86_64", 0x0100_0007),
    "aarch64-apple-darwin": Target("darwin", "arm64", "arm64", 0x0100_000C),
    "x86_64-pc-windows-msvc": Target("win32", "x64", "amd64", 0x8664),
}


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


Files = dict[str, File]


class Project(NamedTuple):
    version: str
    license: str
    description: str


class Binary(NamedTuple):
    triple: str
    target: Target
    path: Path
    file: File

    @property
    def name(self) -> str:
        return "freeboard.exe" if self.target.os == "win32" else "freeboard"


def read_project() -> Project:
    workspace = tomllib.loads(text_file(REPOSITORY / "Cargo.toml").content.decode())["workspace"]["package"]
    crate = tomllib.loads(text_file(REPOSITORY / "crates/freeboard/Cargo.toml").content.decode())["package"]
    return Project(workspace["version"], workspace["license"], crate["description"])


def read_binary(argument: str) -> Binary:
    triple, _, path = argument.partition("=")
    if triple not in TARGETS or not path:
        raise PackagingError(f"{argument} is not TARGET=BINARY. The targets are {', '.join(TARGETS)}.")
    target = TARGETS[triple]
    program = Path(path).read_bytes()
    if platform_of(program) != (target.os, target.machine_code):
        raise PackagingError(f"{path} is not a program for {triple}.")
    return Binary(triple, target, Path(path).resolve(), File(program, 0o755))


def text_file(path: Path, mode: int = 0o644) -> File:
    """With the same line ends on every system, whatever git made of them."""
    return File(path.read_text(encoding="utf-8").encode(), mode)


def licences(folder: str, binaries: list[Binary], crate: str = "freeboard") -> Files:
    own = {f"{folder}/{name}": text_file(REPOSITORY / name) for name in ("LICENSE-APACHE", "LICENSE-MIT")}
    others = notices.text(REPOSITORY, crate, [binary.triple for binary in binaries])
    return {**own, f"{folder}/THIRD-PARTY-NOTICES": File(others.encode())}


def read_uint(data: bytes, offset: int, size: int = 4) -> int:
    return int.from_bytes(data[offset : offset + size], "little")


def platform_of(program: bytes) -> tuple[str, int] | None:
    if program.startswith(b"\x7fELF\x02\x01"):
        return "linux", read_uint(program, 18, 2)
    if program.startswith(b"\xcf\xfa\xed\xfe"):
        return "darwin", read_uint(program, 4)
    if program.startswith(b"MZ"):
        return "win32", read_uint(program, read_uint(program, 0x3C) + 4, 2)
    return None


def dynamic_names(elf: bytes) -> Iterator[str]:
    """The strings of the dynamic section. Among them is each library and symbol version that is needed."""
    table = read_uint(elf, 0x28, 8)
    size = read_uint(elf, 0x3A, 2)
    count = read_uint(elf, 0x3C, 2)
    sections = [struct.unpack_from("<4xI16xQQI", elf, table + n * size) for n in range(count)]
    for kind, _, _, link in sections:
        if kind == 6:  # SHT_DYNAMIC
            _, start, length, _ = sections[link]
            yield from elf[start : start + length].decode().split("\0")


def needed_glibc(elf: bytes) -> int:
    """The minor version of the oldest glibc 2 that can run the binary."""
    names = list(dynamic_names(elf))
    if others := [name for name in names if ".so" in name and not SYSTEM_LIBRARY.fullmatch(name)]:
        raise PackagingError(
            f"the binary needs {', '.join(others)}, which not every Linux has. Link it statically."
        )
    minors = [int(name.split(".")[1]) for name in names if name.startswith("GLIBC_2.")]
    if not minors:
        raise PackagingError("the binary is not linked to glibc.")
    # Installers know no tag before 2.17 on Arm.
    return max(*minors, 36 if "GLIBC_ABI_DT_RELR" in names else 17)


def needed_macos(program: bytes) -> tuple[int, int]:
    version_offsets = {0x24: 8, 0x32: 12}  # LC_VERSION_MIN_MACOSX, LC_BUILD_VERSION
    offset = 32
    for _ in range(read_uint(program, 16)):
        if version_offset := version_offsets.get(read_uint(program, offset)):
            major = read_uint(program, offset + version_offset + 2, 2)
            minor = read_uint(program, offset + version_offset + 1, 1)
            # From 11 on, installers know only whole versions.
            return (major + 1, 0) if major >= 11 and minor else (major, minor)
        offset += read_uint(program, offset + 4)
    raise PackagingError("the binary does not say which macOS it needs.")


def platform_tag(binary: Binary) -> str:
    match binary.target.os:
        case "linux":
            return f"manylinux_2_{needed_glibc(binary.file.content)}_{binary.target.machine}"
        case "darwin":
            major, minor = needed_macos(binary.file.content)
            return f"macosx_{major}_{minor}_{binary.target.machine}"
        case _:
            return f"win_{binary.target.machine}"


def python_version(version: str) -> str:
    parts = re.fullmatch(r"(\d+\.\d+\.\d+)(?:-(a(?=lpha)|b(?=eta)|rc)(?:lpha|eta)?\.(\d+))?", version)
    if not parts:
        raise PackagingError(
            f"a wheel cannot have the version {version}. End it with -alpha.N, -beta.N or -rc.N."
        )
    return "".join(parts.groups(""))


def zip_bytes(files: Files) -> bytes:
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as packed:
        for name, file in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, or the mode is ignored.
            entry.external_attr = (0o100_000 | file.mode) << 16
            packed.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def tar_gz_bytes(files: Files) -> bytes:
    output = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=output, mode="wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.USTAR_FORMAT) as packed,
    ):
        for name, file in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(file.content)
            entry.mode = file.mode
            entry.mtime = EPOCH
            packed.addfile(entry, io.BytesIO(file.content))
    return output.getvalue()


def file_of_lines(*texts: str) -> File:
    return File("".join(f"{text}\n" for text in texts).encode())


def wheel(project: Project, binary: Binary) -> tuple[str, bytes]:
    version = python_version(project.version)
    tag = f"py3-none-{platform_tag(binary)}"
    stem = f"{NAME.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    licence_files = licences(f"{info}/licenses", [binary])
    files = {
        f"{stem}.data/scripts/{binary.name}": binary.file,
        **licence_files,
        f"{info}/METADATA": file_of_lines(
            "Metadata-Version: 2.4",
            f"Name: {NAME}",
            f"Version: {version}",
            f"Summary: {project.description}",
            f"License-Expression: {project.license}",
            *(f"License-File: {Path(name).name}" for name in licence_files),
        ),
        f"{info}/WHEEL": file_of_lines(
            "Wheel-Version: 1.0", "Generator: freeboard", "Root-Is-Purelib: false", f"Tag: {tag}"
        ),
    }
    return f"{stem}-{tag}.whl", wheel_bytes(files, info)


def wheel_bytes(files: Files, info: str) -> bytes:
    """With the list of its files in the folder `info`."""
    record = [f"{name},sha256={digest(file)},{len(file.content)}" for name, file in files.items()]
    return zip_bytes({**files, f"{info}/RECORD": file_of_lines(*record, f"{info}/RECORD,,")})


def digest(file: File) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(file.content).digest()).decode().rstrip("=")


def npm_package(project: Project, binaries: list[Binary]) -> tuple[str, bytes]:
    manifest = {
        "name": NAME,
        **project._asdict(),
        "bin": {"freeboard": "freeboard.mjs"},
        "engines": {"node": ">=18"},
        "os": sorted({binary.target.os for binary in binaries}),
        "cpu": sorted({binary.target.cpu for binary in binaries}),
    }
    files = {
        "package/package.json": file_of_lines(json.dumps(manifest, indent=2)),
        "package/freeboard.mjs": text_file(PACKAGING / "freeboard.mjs", 0o755),
        **licences("package", binaries),
        **{
            f"package/bin/{binary.target.os}-{binary.target.cpu}/{binary.name}": binary.file
            for binary in binaries
        },
    }
    suffix = f"-{binaries[0].triple}" if len(binaries) == 1 else ""
    return f"{NAME}-{project.version}{suffix}.tgz", tar_gz_bytes(files)


def archive(project: Project, binary: Binary) -> tuple[str, bytes]:
    """Runs the binary, for its man page and completions."""

    def output_of(*arguments: str) -> File:
        return File(subprocess.check_output([binary.path, *arguments]))

    if (version := output_of("--version").content.decode().split()[-1]) != project.version:
        raise PackagingError(f"{binary.path} has the version {version}, and Cargo.toml {project.version}.")
    stem = f"freeboard-{project.version}-{binary.triple}"
    files = {
        f"{stem}/{binary.name}": binary.file,
        **licences(stem, [binary]),
        **{f"{stem}/{name}": output_of("generate", kind) for kind, name in GENERATED.items()},
    }
    if binary.target.os == "win32":
        return f"{stem}.zip", zip_bytes(files)
    return f"{stem}.tar.gz", tar_gz_bytes(files)


def packages(project: Project, binaries: list[Binary], kinds: list[str]) -> Iterator[tuple[str, bytes]]:
    if "archive" in kinds:
        yield from (archive(project, binary) for binary in binaries)
    if "wheel" in kinds:
        yield from (wheel(project, binary) for binary in binaries)
    if "npm" in kinds:
        yield npm_package(project, binaries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binaries", nargs="+", metavar="TARGET=BINARY")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    parser.add_argument("--only", action="append", choices=KINDS, help="may be repeated")
    options = parser.parse_args()
    try:
        binaries = [read_binary(argument) for argument in sorted(options.binaries)]
        options.out.mkdir(parents=True, exist_ok=True)
        for name, content in packages(read_project(), binaries, options.only or KINDS):
            (options.out / name).write_bytes(content)
            print(options.out / name)
    except (OSError, PackagingError, subprocess.CalledProcessError) as error:
        sys.exit(f"package.py: {error}")


if __name__ == "__main__":
    main()
