import asyncio

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    Runner,
    ToolCallOutputItem,
    ToolOutputImage,
    function_tool,
)
from freeboard.openai_agents import wrap
from openai import AsyncOpenAI

import ledger
from ledger import MAX_REPLY, MODELS, PHOTO, SCAN, SYSTEM, TASK, data_url


def scan():
    """Scans a receipt."""
    return ToolOutputImage(image_url=data_url(SCAN))


def agent(api):
    """One model is given by its name and the other as an object, because they are wrapped in two ways."""
    reasons = {"response_include": ["reasoning.encrypted_content"]} if api == "responses" else {}
    return Agent(
        name="Accountant",
        instructions=SYSTEM,
        model=MODELS[api] if api == "responses" else OpenAIChatCompletionsModel(MODELS[api], AsyncOpenAI()),
        model_settings=ModelSettings(max_tokens=MAX_REPLY, include_usage=True, **reasons),
        tools=[function_tool(tool) for tool in (ledger.get_page, ledger.list_orders, scan)],
    )


def run(api, mode, **options):
    ours, config = wrap(agent(api), **options)
    content = [{"type": "input_text", "text": TASK}, {"type": "input_image", "image_url": data_url(PHOTO)}]
    given = {
        "starting_agent": ours,
        "input": [{"role": "user", "content": content}],
        "run_config": config,
        "max_turns": 100,
    }

    async def stream():
        result = Runner.run_streamed(**given)
        kinds = [
            event.data.type async for event in result.stream_events() if event.type == "raw_response_event"
        ]
        assert kinds.count("response.created") == kinds.count("response.completed") > 0
        return result

    if "stream" in mode:
        result = asyncio.run(stream())
    else:
        result = asyncio.run(Runner.run(**given)) if "async" in mode else Runner.run_sync(**given)
    return result.final_output, [
        item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)
    ]
