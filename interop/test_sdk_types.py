"""Every kind of block, item and tool in the providers' SDKs is in the table of the tests of cuts."""

import json

import pytest

from support.programs import INTEROP
from support.sdk_types import sdk_kinds

TABLE = json.loads((INTEROP.parent / "crates/freeboard-fit/tests/library/kinds.json").read_bytes())


def kinds_in(value, api):
    """Gemini tells a part's kind by its keys, and the others by its `type`."""
    if isinstance(value, list):
        return {kind for item in value for kind in kinds_in(item, api)}
    if not isinstance(value, dict):
        return set()
    return (set(value) if api == "gemini" else {value.get("type")}) | kinds_in(list(value.values()), api)


@pytest.mark.parametrize("api", TABLE)
def test_no_kind_is_left_to_classify(api):
    in_sdk = sdk_kinds()[api]
    assert in_sdk["history"] - kinds_in([sample["items"] for sample in TABLE[api]], api) == set()
    assert in_sdk["tools"] == {tool for sample in TABLE[api] for tool in sample["tools"]}
