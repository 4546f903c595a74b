"""Writes the files that the real servers are asked about. The JavaScript tests run it as a program."""

import json
import os
import random
import struct
import subprocess
import sys
import zlib
from pathlib import Path


def orders_json() -> str:
    """Over 6 MB on one line."""
    states = ("open", "paid", "void")
    orders = [
        {"id": n, "state": states[n % 3], "cents": n * 7919 % 100_003, "buyer": {"name": f"Zoë {n}"}}
        for n in range(80_000)
    ]
    return json.dumps({"orders": orders, "next_cursor": "page-2"}, ensure_ascii=False)


def server_log() -> str:
    """Over 6 MB, with one line that differs, far from both ends."""
    lines = [f"INFO request {n} was served from the cache by worker {n % 16} in time" for n in range(100_000)]
    lines[61_802] = "FATAL the bilge pump stopped with code 4417"
    return "\n".join(lines) + "\n"


def noise_png(side: int) -> bytes:
    """Noise does not compress, so the file has three bytes a pixel."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    noise = random.Random(0)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def write_inputs(folder: Path) -> None:
    """Makes `folder` a repository in which note.txt is committed and server.log is staged."""

    def git(*arguments: str) -> None:
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        # Without the caller's variables: in a git hook, those point at the caller's own repository.
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        subprocess.run(["git", *author, *arguments], cwd=folder, env=environment, check=True)

    (folder / "note.txt").write_bytes('Moored in Zürich ⚓\n\t"quoted" \\ and done\n'.encode())
    (folder / "orders.json").write_bytes(orders_json().encode())
    (folder / "server.log").write_bytes(server_log().encode())
    (folder / "noise.png").write_bytes(noise_png(600))
    git("init", "--quiet", "--initial-branch=main")
    git("add", "note.txt")
    git("commit", "--quiet", "--message=Add a note")
    git("add", "server.log")


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]))
