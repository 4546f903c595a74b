"""llama.cpp's server, with the small model, made to answer the same every time."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from support.programs import INTEROP
from testkit.processes import ServerProcess, path_from_env, run_server

MODEL = "smollm2"


def run_llama_server(
    window: int, log: Path, flags: Sequence[str] = (), templates: Sequence[str] = ("template.jinja",)
) -> AbstractContextManager[ServerProcess]:
    template = log.with_suffix(".jinja")
    template.write_text("".join((INTEROP / "llama" / name).read_text() for name in templates))
    command = [
        *(path_from_env("LLAMA_SERVER"), "--model", path_from_env("LLAMA_MODEL"), "--alias", MODEL),
        *("--chat-template-file", str(template), "--log-file", str(log)),
        *("--ctx-size", str(window), "--parallel", "1", "--temp", "0", "--seed", "1", *flags),
        # Its threads spin while they wait for each other, so on a busy machine one is faster than two.
        *("--threads", "1", "--offline", "--no-ui", "--host", "127.0.0.1", "--port"),
    ]
    return run_server(lambda port: [*command, str(port)], {"HOME": str(log.parent)}, "/health")
