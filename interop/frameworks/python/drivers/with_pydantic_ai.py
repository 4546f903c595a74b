import asyncio

from freeboard.pydantic_ai import Freeboard
from pydantic_ai import Agent, BinaryContent, CachePoint, ToolReturnPart, UsageLimits

import ledger
from ledger import MAX_REPLY, MODELS, PHOTO, SCAN, SYSTEM, TASK

PREFIXES = {"anthropic": "anthropic", "chat": "openai-chat", "responses": "openai-responses"}


def scan():
    """Scans a receipt."""
    return BinaryContent(SCAN, media_type="image/png")


def agent(api, model=None, **options):
    thinking = {"anthropic_thinking": ledger.THINKING, "anthropic_cache": True} if api == "anthropic" else {}
    return Agent(
        model or f"{PREFIXES[api]}:{MODELS[api]}",
        instructions=SYSTEM,
        tools=[ledger.get_page, ledger.list_orders, scan],
        model_settings={"max_tokens": MAX_REPLY, **thinking},
        capabilities=[Freeboard(**options)],
    )


def run(api, mode, **options):
    prompt = [BinaryContent(PHOTO, media_type="image/png"), TASK, CachePoint()]
    events = []

    async def listen(_, stream):
        events.extend([event async for event in stream])

    given = {
        "usage_limits": UsageLimits(request_limit=100),
        "event_stream_handler": listen if "stream" in mode else None,
    }
    ours = agent(api, **options)
    result = asyncio.run(ours.run(prompt, **given)) if "async" in mode else ours.run_sync(prompt, **given)
    assert bool(events) == ("stream" in mode)
    parts = [part for message in result.all_messages() for part in message.parts]
    return result.output, [part.content for part in parts if isinstance(part, ToolReturnPart)]
