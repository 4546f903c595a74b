import asyncio
import json

import anthropic
import freeboard.http
import openai

import ledger
from ledger import MARKER, MAX_REPLY, MODELS, PHOTO, SCAN, SYSTEM, TASK, data_url, encoded

PAGE = {"type": "object", "properties": {"page": {"type": "integer"}}}
TOOLS = {"get_page": PAGE, "list_orders": {"type": "object"}, "scan": {"type": "object"}}


class Chat:
    clients = openai.OpenAI, openai.AsyncOpenAI

    def __init__(self):
        photo = {"type": "image_url", "image_url": {"url": data_url(PHOTO)}}
        task = {"role": "user", "content": [{"type": "text", "text": TASK}, photo]}
        self.history = [{"role": "system", "content": SYSTEM}, task]

    def ask(self, client, streams):
        tools = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in TOOLS.items()]
        request = {"model": MODELS["chat"], "messages": self.history, "tools": tools, "max_tokens": MAX_REPLY}
        if streams:
            return client.chat.completions.stream(**request, stream_options={"include_usage": True})
        return client.chat.completions.create(**request)

    def final(self, stream):
        return stream.get_final_completion()

    def take(self, response):
        message = response.choices[0].message
        self.history.append(message)
        return message.content, [
            (c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []
        ]

    def give(self, results):
        self.history += [
            {"role": "tool", "tool_call_id": key, "content": text} for key, text in results.items()
        ]


class Responses:
    clients = openai.OpenAI, openai.AsyncOpenAI

    def __init__(self):
        photo = {"type": "input_image", "image_url": data_url(PHOTO)}
        self.history = [{"role": "user", "content": [{"type": "input_text", "text": TASK}, photo]}]

    def ask(self, client, streams):
        return (client.responses.stream if streams else client.responses.create)(
            model=MODELS["responses"],
            instructions=SYSTEM,
            input=self.history,
            tools=[
                {"type": "function", "name": name, "parameters": schema} for name, schema in TOOLS.items()
            ],
            max_output_tokens=MAX_REPLY,
            include=["reasoning.encrypted_content"],
        )

    def final(self, stream):
        return stream.get_final_response()

    def take(self, response):
        self.history += response.output
        calls = [item for item in response.output if item.type == "function_call"]
        return response.output_text, [(call.call_id, call.name, json.loads(call.arguments)) for call in calls]

    def give(self, results):
        for key, result in results.items():
            output = [{"type": "input_image", "image_url": data_url(SCAN)}] if result is SCAN else result
            self.history.append({"type": "function_call_output", "call_id": key, "output": output})


class Messages:
    clients = anthropic.Anthropic, anthropic.AsyncAnthropic

    def __init__(self):
        task = {"type": "text", "text": TASK, "cache_control": MARKER}
        self.history = [{"role": "user", "content": [self.image(PHOTO), task]}]

    def image(self, data):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": "image/png", "data": encoded(data)},
        }

    def ask(self, client, streams):
        return (client.messages.stream if streams else client.messages.create)(
            model=MODELS["anthropic"],
            system=SYSTEM,
            messages=self.history,
            tools=[{"name": name, "input_schema": schema} for name, schema in TOOLS.items()],
            max_tokens=MAX_REPLY,
            thinking=ledger.THINKING,
        )

    def final(self, stream):
        return stream.get_final_message()

    def take(self, response):
        self.history.append({"role": "assistant", "content": response.content})
        text = "".join(block.text for block in response.content if block.type == "text")
        return text, [
            (block.id, block.name, block.input) for block in response.content if block.type == "tool_use"
        ]

    def give(self, results):
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": key,
                "content": [self.image(SCAN)] if result is SCAN else result,
            }
            for key, result in results.items()
        ]
        self.history.append({"role": "user", "content": blocks})


def call_tool(name, arguments):
    """It knows nothing of freeboard's own tool."""
    match name:
        case "get_page":
            return ledger.get_page(**arguments)
        case "list_orders":
            return json.dumps(ledger.list_orders())
        case "scan":
            return SCAN
    return f"There is no tool {name}."


def run(api, mode, **options):
    agent = {"chat": Chat, "responses": Responses, "anthropic": Messages}[api]()
    streams = "stream" in mode
    results = []

    def ask(client):
        if not streams:
            return agent.ask(client, streams)
        with agent.ask(client, streams) as stream:
            return agent.final(stream)

    async def aask(client):
        if not streams:
            return await agent.ask(client, streams)
        async with agent.ask(client, streams) as stream:
            return await agent.final(stream)

    def step(response):
        text, calls = agent.take(response)
        if not calls:
            return text
        given = {key: call_tool(name, arguments) for key, name, arguments in calls}
        agent.give(given)
        results.extend(given.values())
        return None

    async def arun():
        async with agent.clients[1](http_client=freeboard.http.AsyncClient(**options)) as client:
            while not (text := step(await aask(client))):
                pass
        return text, results

    if "async" in mode:
        return asyncio.run(arun())
    with agent.clients[0](http_client=freeboard.http.Client(**options)) as client:
        while not (text := step(ask(client))):
            pass
    return text, results
