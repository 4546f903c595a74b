"""The steps of packaging/try, one class each."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import pytest

from testkit.mcp.sdk_client import Scratch, connect, read, view_of
from testkit.processes import REPOSITORY, path_from_env

FILESYSTEM_SERVER = [path_from_env("FILESYSTEM_SERVER"), "."]
PACKAGE = [sys.executable, REPOSITORY / "packaging/package.py"]
N_ORDERS = 20_000


class User:
    """A user with an empty home, and no access to a registry."""

    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.workspace = root / "workspace"
        self.home.mkdir()
        self.workspace.mkdir()
        self.env = {
            "HOME": str(self.home),
            "PATH": os.environ["PATH"],
            "PIP_NO_INDEX": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "UV_OFFLINE": "1",
            "UV_PYTHON": sys.executable,
            "npm_config_offline": "true",
            "npm_config_ignore_scripts": "true",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
        }

    def run_unchecked(self, *command, stdin=""):
        return subprocess.run(
            command, env=self.env, cwd=self.workspace, input=stdin, capture_output=True, text=True
        )

    def run(self, *command):
        done = self.run_unchecked(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def assert_caps(self, *command):
        """`command` starts the filesystem server behind freeboard."""
        orders = [{"id": n, "cents": 7 * n} for n in range(N_ORDERS)]
        (self.workspace / "orders.json").write_text(json.dumps({"orders": orders}))

        async def call_and_read():
            scratch = Scratch(self.workspace, {"HOME": str(self.home)})
            async with connect([str(word) for word in command], scratch) as client:
                result = await client.call_tool("read_text_file", {"path": "orders.json"})
                view = view_of(result.content)
                return view.notice, await read(client, handle=view.handle, jq="[.orders[].cents] | add")

        notice, total = anyio.run(call_and_read)
        assert f"array of {N_ORDERS:,} objects" in notice
        assert int(total) == sum(order["cents"] for order in orders)

    def assert_works(self, program):
        self.assert_caps(program, "mcp", "--", *FILESYSTEM_SERVER)

    def assert_install_survives_deleting(self, cache, *runner):
        config = self.home / ".claude.json"
        command, *args = FILESYSTEM_SERVER
        config.write_text(json.dumps({"mcpServers": {"files": {"command": command, "args": args}}}))
        self.run(*runner, "install", "--yes")
        assert any(path.is_file() for path in cache.rglob("freeboard"))
        shutil.rmtree(cache)

        entry = json.loads(config.read_text())["mcpServers"]["files"]
        assert entry["command"] == str(self.home / ".local/share/freeboard/bin/freeboard")
        self.assert_caps(entry["command"], *entry["args"])


@pytest.fixture
def user():
    with TemporaryDirectory(prefix="freeboard-") as folder:
        yield User(Path(folder).resolve())


def host():
    system = {"linux": "unknown-linux-gnu", "darwin": "apple-darwin"}[sys.platform]
    return f"{os.uname().machine.replace('arm64', 'aarch64')}-{system}"


def package(folder, kind, *binaries):
    """Returns the path of the one file that is made."""
    binaries = binaries or [f"{host()}={path_from_env('FREEBOARD_BIN')}"]
    printed = subprocess.check_output([*PACKAGE, "--out", folder, "--only", kind, *binaries], text=True)
    return Path(printed.strip())


@pytest.fixture(scope="module")
def dist():
    with TemporaryDirectory(prefix="freeboard-dist-") as folder:
        yield folder


@pytest.fixture(scope="module")
def wheel(dist):
    return package(dist, "wheel")


@pytest.fixture(scope="module")
def tarball(dist):
    return package(dist, "npm")


def mach_o(cpu, command, *fields):
    load = struct.pack(f"<{2 + len(fields)}I", command, 8 + 4 * len(fields), *fields)
    return struct.pack("<8I", 0xFEED_FACF, cpu, 0, 2, 1, len(load), 0, 0) + load


def elf(node, *names):
    """A header, a dynamic section and its strings."""
    strings = "\0".join(names).encode()
    header = b"\x7fELF\x02\x01" + struct.pack("<12xH20xQ10xHH2x", node, 64, 64, 2)
    section = struct.Struct("<4xI16xQQI20x")
    return header + section.pack(6, 0, 0, 1) + section.pack(3, 192, len(strings), 0) + strings


# Headers only: they stand in for the programs of other platforms.
HEADERS = {
    "aarch64-unknown-linux-gnu": elf(0xB7, "libc.so.6", "GLIBC_2.28", "GLIBC_2.9"),
    "x86_64-apple-darwin": mach_o(0x0100_0007, 0x24, 0x0A_0C00, 0),
    "aarch64-apple-darwin": mach_o(0x0100_000C, 0x32, 1, 0x0B_0000, 0, 0),
    "x86_64-pc-windows-msvc": b"MZ" + struct.pack("<58xI", 64) + b"PE\0\0\x64\x86",
}


def write_fake_binary(folder, triple, content=None):
    (folder / triple).write_bytes(content or HEADERS[triple])
    return f"{triple}={folder / triple}"


class TestFiles:
    @pytest.mark.parametrize(
        ("triple", "tag"),
        list(
            zip(
                HEADERS,
                ["manylinux_2_28_aarch64", "macosx_10_12_x86_64", "macosx_11_0_arm64", "win_amd64"],
                strict=True,
            )
        ),
    )
    def test_the_tag_is_what_the_binary_needs(self, tmp_path, triple, tag):
        assert package(tmp_path, "wheel", write_fake_binary(tmp_path, triple)).name.endswith(
            f"-py3-none-{tag}.whl"
        )

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (HEADERS["aarch64-apple-darwin"], "is not a program for aarch64-unknown-linux-gnu"),
            (elf(0xB7, "libc.so.6", "libssl.so.3", "GLIBC_2.28"), "needs libssl.so.3"),
            (elf(0xB7), "not linked to glibc"),
        ],
        ids=["another platform", "another library", "no glibc"],
    )
    def test_refuses_a_binary_that_does_not_match_its_tag(self, user, content, message):
        binary = write_fake_binary(user.root, "aarch64-unknown-linux-gnu", content)
        done = user.run_unchecked(*PACKAGE, "--out", "dist", "--only", "wheel", binary)
        assert (done.returncode, list(user.workspace.glob("dist/*"))) == (1, [])
        assert message in done.stderr

    def test_the_same_input_gives_the_same_bytes(self, tmp_path, wheel, tarball):
        assert package(tmp_path, "wheel").read_bytes() == wheel.read_bytes()
        assert package(tmp_path, "npm").read_bytes() == tarball.read_bytes()


class TestArchive:
    def test_has_the_program_and_its_licences_and_docs(self, user):
        user.run("tar", "-xzf", package(user.root, "archive"))
        [folder] = user.workspace.iterdir()
        assert (folder / "LICENSE-MIT").read_text() == (REPOSITORY / "LICENSE-MIT").read_text()
        assert (folder / "LICENSE-APACHE").read_text() == (REPOSITORY / "LICENSE-APACHE").read_text()
        notices = (folder / "THIRD-PARTY-NOTICES").read_text()
        assert all(
            text in notices for text in ["jaq-core 3.", "tiktoken-rs 0.", "Copyright (c) 2015 Andrew Gallant"]
        )
        assert "proptest" not in notices
        assert ".TH " in (folder / "man/freeboard.1").read_text()
        assert ["uninstall" in path.read_text() for path in (folder / "completions").iterdir()] == [True] * 4
        completed = user.run("bash", "-c", 'source "$0"; complete -p', folder / "completions/freeboard.bash")
        assert completed.endswith(" freeboard\n")
        user.assert_works(folder / "freeboard")


class TestPip:
    def test_caps_a_result(self, user, wheel):
        venv = user.root / "venv"
        user.run(sys.executable, "-m", "venv", "--without-pip", venv)
        user.run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", wheel)
        user.assert_works(venv / "bin/freeboard")


class TestNpm:
    @pytest.fixture(scope="class")
    @classmethod
    def program(cls, tarball):
        with TemporaryDirectory(prefix="freeboard-") as folder:
            User(Path(folder)).run("npm", "install", "--global", "--prefix", folder, tarball)
            yield Path(folder, "bin/freeboard")

    def test_caps_a_result(self, user, program):
        user.assert_works(program)

    def test_passes_on_input_output_and_the_exit_status(self, user, program):
        assert user.run_unchecked(program, "cap", stdin="ahoy\n").stdout == "ahoy\n"
        assert user.run_unchecked(program, "run", "--", "sh", "-c", "exit 7").returncode == 7
        assert "--no-such-flag" in user.run_unchecked(program, "--no-such-flag").stderr

    @pytest.mark.parametrize("sent", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
    def test_passes_on_a_signal_and_ends_as_the_binary_does(self, user, program, sent):
        def status_and_output(*command):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen(command, env=user.env, **pipes) as process:
                # Both commands answer this line, which shows that the binary is running.
                process.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
                process.stdin.flush()
                assert process.stdout.readline()
                process.send_signal(sent)
                # Its input is still open, so only the signal can have ended the binary.
                return process.wait(timeout=20), process.stdout.read()

        # The one handles signals, and the other dies of them.
        assert status_and_output(program, "mcp") == status_and_output(path_from_env("FREEBOARD_BIN"), "mcp")
        assert status_and_output(program, "render") == (-sent, b"")

    def test_says_which_platforms_it_has(self, user):
        others = [triple for triple in HEADERS if triple != host()]
        with tarfile.open(
            package(user.root, "npm", *(write_fake_binary(user.root, triple) for triple in others))
        ) as packed:
            packed.extractall(user.root, filter="data")
        done = user.run_unchecked(user.root / "package/freeboard.mjs", "--version")
        assert (done.returncode, done.stdout) == (127, "")
        assert "has no binary for" in done.stderr
        assert "win32-x64" in done.stderr


class TestUvx:
    def test_the_written_command_survives_deleting_the_cache(self, user, wheel):
        uvx = Path(sys.executable).with_name("uvx")
        user.assert_install_survives_deleting(user.home / ".cache/uv", uvx, "--from", wheel, "freeboard")


class TestNpx:
    def test_the_written_command_survives_deleting_the_cache(self, user, tarball):
        user.assert_install_survives_deleting(
            user.home / ".npm", "npx", "--yes", "--package", tarball, "freeboard"
        )


class TestCargo:
    def test_caps_a_result(self, user):
        target = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")
        command = ["cargo", "install", "--locked", "--git", REPOSITORY.as_uri(), "freeboard"]
        command += ["--root", user.root, "--target-dir", target]
        command += ["--debug"] if os.environ.get("FREEBOARD_PROFILE") == "dev" else []
        # With another home or other flags, cargo would fetch and compile every dependency again.
        homes = {"CARGO_HOME": Path.home() / ".cargo", "RUSTUP_HOME": Path.home() / ".rustup"}
        user.env = homes | dict(os.environ) | {"HOME": user.home}
        user.run(*command)
        user.assert_works(user.root / "bin/freeboard")
