import asyncio

from freeboard.langchain import FreeboardMiddleware
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessageChunk, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

import ledger
from ledger import MARKER, MAX_REPLY, MODELS, PHOTO, SCAN, SYSTEM, TASK, encoded


def image(data):
    return {"type": "image", "base64": encoded(data), "mime_type": "image/png"}


def scan():
    """Scans a receipt."""
    return [image(SCAN)]


def model(api):
    if api == "anthropic":
        return ChatAnthropic(model=MODELS[api], max_tokens=MAX_REPLY, thinking=ledger.THINKING)
    reasons = (
        {"use_responses_api": True, "include": ["reasoning.encrypted_content"]} if api == "responses" else {}
    )
    return ChatOpenAI(model=MODELS[api], max_tokens=MAX_REPLY, stream_usage=True, **reasons)


def run(api, mode, after=(), **options):
    caching = [AnthropicPromptCachingMiddleware()] if api == "anthropic" else []
    agent = create_agent(
        model(api),
        [ledger.get_page, ledger.list_orders, scan],
        system_prompt=SYSTEM,
        middleware=[*caching, FreeboardMiddleware(**options), *after],
    )
    task = {"type": "text", "text": TASK} | ({"cache_control": MARKER} if caching else {})
    given = {"messages": [HumanMessage([image(PHOTO), task])]}

    async def astream():
        return [event async for event in agent.astream(given, stream_mode=["messages", "values"])]

    if "stream" in mode:
        events = (
            asyncio.run(astream())
            if "async" in mode
            else list(agent.stream(given, stream_mode=["messages", "values"]))
        )
        assert any(kind == "messages" and isinstance(data[0], AIMessageChunk) for kind, data in events)
        state = [data for kind, data in events if kind == "values"][-1]
    else:
        state = asyncio.run(agent.ainvoke(given)) if "async" in mode else agent.invoke(given)
    messages = state["messages"]
    return messages[-1].text, [message.content for message in messages if isinstance(message, ToolMessage)]
