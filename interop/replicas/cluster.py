"""Replicas that share a prefix in a bucket, and nothing else."""

import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from support.freeboard import Freeboard
from testkit.loopback import HOST, base_url
from testkit.processes import run_server
from testkit.seaweedfs import BUCKET, aws_env

TOKEN = "dummy-token-of-the-gateway"


class Node(Freeboard):
    """One machine of the cluster: it shares the bucket, and has its own home and cache."""

    def __init__(self, home: Path, store: str, s3_port: int) -> None:
        super().__init__(home)
        self._env |= {"FREEBOARD_STORE": store, **aws_env(s3_port)}

    def run(self, *arguments: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = [self._program, *map(str, arguments)]
        return subprocess.run(command, env=self._env, input=stdin, capture_output=True, text=True, timeout=60)

    def output(self, *arguments: object, stdin: str = "") -> str:
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def serve(self, stack: ExitStack, *arguments: object) -> "Replica":
        command = [self._program, *map(str, arguments), "--listen"]
        server = run_server(lambda port: [*command, f"127.0.0.1:{port}"], self._env, "/healthz")
        return Replica(self, *stack.enter_context(server))


@dataclass(frozen=True)
class Replica:
    node: Node
    port: int
    process: subprocess.Popen[bytes]

    @property
    def url(self) -> str:
        return base_url(self.port)

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Cluster:
    """Starts replicas, which end with `stack`."""

    stack: ExitStack
    folder: Path
    s3_port: int

    @property
    def prefix(self) -> str:
        return f"clusters/{self.folder.name}"

    def new_node(self) -> Node:
        home = Path(tempfile.mkdtemp(dir=self.folder))
        return Node(home, f"s3://{BUCKET}/{self.prefix}", self.s3_port)

    def mcp(self, upstream: str, *flags: object) -> Replica:
        token_file = self.folder / "token"
        token_file.write_text(f"{TOKEN}\n")
        arguments = ["mcp", "--url", upstream, "--token-file", token_file, *flags]
        return self.new_node().serve(self.stack, *arguments)

    def llm(self, upstream: str, *flags: object) -> Replica:
        return self.new_node().serve(self.stack, "llm", "--upstream", upstream, *flags)
