import gc
import logging

import agents
import openai
import pytest

pytest.register_assert_rewrite("ledger")

from ledger import WINDOW, Accountant  # noqa: E402
from testkit.provider.mock import API_KEY, MockProvider  # noqa: E402


def pytest_collection_finish():
    # The frameworks' classes are most of the heap, and going through them would be a good part of the time.
    gc.freeze()


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test has its own, so that none gains by the cuts and limits that another has recorded."""
    monkeypatch.setenv("FREEBOARD_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture
def provider(monkeypatch):
    """The strict mock on a socket, where every SDK will look for it."""
    provider = MockProvider(Accountant(), WINDOW)
    with provider.serve() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)
        # Its own is shared by the whole process, and so by event loops that have ended.
        agents.set_default_openai_client(openai.AsyncOpenAI(), use_for_tracing=False)
        yield provider
    assert provider.validation_errors == []


@pytest.fixture(autouse=True)
def warnings(caplog):
    """An integration hides its own failures from the application, so a test has to look for them.

    One that expects some takes them with this function.
    """
    taken = []

    def take():
        records = [
            r for r in caplog.get_records("call") if r.name == "freeboard" and r.levelno >= logging.WARNING
        ]
        new = records[len(taken) :]
        taken.extend(new)
        return [record.getMessage() for record in new]

    yield take
    assert take() == []
