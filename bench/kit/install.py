"""Installs a peer when a benchmark first asks for it."""

import functools
import shutil
import sys
from pathlib import Path

from testkit.processes import REPOSITORY, find_program, run_build_step

TARGET = REPOSITORY / "target" / "bench"


def from_pypi(name: str, *pins: str) -> Path:
    """Returns the `bin` folder of a virtual environment that holds the pinned packages."""
    folder = TARGET / name
    if not _is_installed(folder, pins):
        run_build_step(sys.executable, "-m", "venv", "--clear", folder)
        run_build_step(folder / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", *pins)
        _record_pins(folder, pins)
    return folder / "bin"


def from_npm(name: str, *pins: str) -> Path:
    """Returns a `node_modules` that holds the pinned packages."""
    folder = TARGET / name
    if not _is_installed(folder, pins):
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
        run_build_step(find_program("npm"), "install", *flags, "--prefix", folder, *pins)
        _record_pins(folder, pins)
    return folder / "node_modules"


def from_conda_forge(pin: str) -> Path:
    """Returns the `bin` folder of an environment that holds the pinned package."""
    folder = TARGET / pin.partition("=")[0]
    if not _is_installed(folder, (pin,)):
        shutil.rmtree(folder, ignore_errors=True)
        flags = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        run_build_step(find_program("micromamba"), "create", *flags, "--prefix", folder, pin)
        _record_pins(folder, (pin,))
    return folder / "bin"


def from_crates_io(name: str, version: str) -> Path:
    """Returns the program of the pinned crate."""
    folder = TARGET / name
    if not _is_installed(folder, (version,)):
        run_build_step(
            find_program("cargo"), "install", "--locked", "--root", folder, "--version", version, name
        )
        _record_pins(folder, (version,))
    return folder / "bin" / name


@functools.cache
def counters() -> Path:
    """Builds bench/counters from the checkout, whatever FREEBOARD_BIN says."""
    manifest = REPOSITORY / "bench" / "counters" / "Cargo.toml"
    folder = TARGET / "counters"
    flags: list[str | Path] = ["--release", "--locked", "--manifest-path", manifest, "--target-dir", folder]
    run_build_step(find_program("cargo"), "build", "--quiet", *flags)
    return folder / "release" / "counters"


def _is_installed(folder: Path, pins: tuple[str, ...]) -> bool:
    record = folder / "pins.txt"
    return record.exists() and tuple(record.read_text().split()) == pins


def _record_pins(folder: Path, pins: tuple[str, ...]) -> None:
    (folder / "pins.txt").write_text("\n".join(pins))
