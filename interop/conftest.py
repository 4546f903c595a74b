from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support.inputs import write_inputs
from testkit.processes import path_from_env
from testkit.seaweedfs import SeaweedFs, run_seaweedfs

# So that their assertions explain a failure as those of a test do. It has to come before their import.
pytest.register_assert_rewrite("support.comparisons", "support.prompt_checks", "testkit.mcp.sdk_client")

from testkit.mcp.sdk_client import Scratch  # noqa: E402


@pytest.fixture(scope="module")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def starting_seaweedfs(request: pytest.FixtureRequest) -> Iterator[SeaweedFs | None]:
    """Starts SeaweedFS before the first test if any test needs it, because it is slow to become ready."""
    if not any("seaweedfs" in getattr(item, "fixturenames", []) for item in request.session.items):
        yield None
        return
    with (
        TemporaryDirectory(prefix="seaweed-") as home,
        run_seaweedfs(path_from_env("WEED"), Path(home)) as seaweedfs,
    ):
        yield seaweedfs


@pytest.fixture(scope="module")
def scratch() -> Iterator[Scratch]:
    with TemporaryDirectory(prefix="freeboard-") as folder:
        root = Path(folder).resolve()
        workspace = root / "workspace"
        home = root / "home"
        workspace.mkdir()
        home.mkdir()
        yield Scratch(workspace, {"HOME": str(home), "FREEBOARD_STORE": str(root / "store")})


@pytest.fixture(scope="module")
def scratch_with_inputs(scratch: Scratch) -> Scratch:
    write_inputs(scratch.workspace)
    return scratch
