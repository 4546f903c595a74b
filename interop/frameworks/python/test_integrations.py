"""What is particular to one integration."""

import asyncio
import dataclasses
import json
import threading

import agents
import freeboard
import freeboard.http
import httpx2
import openai
import pydantic
import pytest
from freeboard.langchain import FreeboardMiddleware
from freeboard.openai_agents import wrap
from freeboard.pydantic_ai import Freeboard
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic_ai import ModelResponse, ToolReturnPart
from pydantic_ai.models.wrapper import WrapperModel

import ledger
from drivers import with_langchain, with_openai_agents, with_pydantic_ai
from ledger import ORDERS, TASK, TOTAL, Accountant
from testkit.freeboard import suggested_handle
from testkit.http.messages import EventStream, json_response
from testkit.http.server import serve_http
from testkit.provider.conversation import Call, Reply

OPTIONS = {"window": 8_000, "max_tokens": 1000}
HELLO = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello."}]}


def assert_only_cut_messages_are_new(sent, history):
    """Whatever is not the very object that came is of freeboard's making."""
    known = set(map(id, history))
    new = [message for message in sent if id(message) not in known]
    assert 0 < len(new) < len(sent)
    assert all("[freeboard]" in repr(message) for message in new)


@pytest.mark.parametrize(
    "make", [FreeboardMiddleware, Freeboard, freeboard.http.Client, freeboard.http.AsyncClient]
)
def test_a_wrong_option_is_an_error_at_once(make):
    with pytest.raises(freeboard.SettingError, match="windw"):
        make(windw=16_000)


def test_langchain_passes_on_the_very_messages(provider):
    seen = []

    @wrap_model_call
    def spy(request, handler):
        seen.append((request.messages, request.state["messages"]))
        return handler(request)

    provider.script = Accountant(16)
    with_langchain.run("responses", "sync", after=[spy], **OPTIONS)
    assert_only_cut_messages_are_new(*seen[-1])


def test_langchain_keeps_the_fields_and_the_marker_of_a_capped_result(provider):
    seen = []

    @wrap_model_call
    def spy(request, handler):
        seen.extend(request.messages)
        return handler(request)

    block = {"type": "text", "text": json.dumps(ORDERS), "cache_control": ledger.MARKER}
    result = ToolMessage([block], tool_call_id="c", artifact=ORDERS, status="error", id="result")
    history = [
        HumanMessage(TASK),
        AIMessage("", tool_calls=[{"name": "list_orders", "args": {}, "id": "c"}]),
        result,
    ]
    provider.script = lambda _: Reply("Done.")
    model = ChatAnthropic(model="claude-sonnet-4-5", max_tokens=100)
    create_agent(model, middleware=[FreeboardMiddleware(**OPTIONS), spy]).invoke({"messages": history})
    assert (seen[-1].artifact, seen[-1].status, seen[-1].id) == (ORDERS, "error", "result")
    assert (
        b"[freeboard]" in provider.accepted[0].prompt.body
        and b"cache_control" in provider.accepted[0].prompt.body
    )
    assert result.content == [block]


def test_the_request_goes_if_applying_the_cut_fails(provider, warnings, monkeypatch):
    monkeypatch.setattr("freeboard._projection.Projection.apply", lambda *_: 1 / 0)
    provider.window = 1_000_000
    provider.script = lambda prompt: Reply(
        "Done.", () if prompt.texts("result") else (Call("list_orders", {}),)
    )
    assert with_langchain.run("chat", "sync", **OPTIONS)[0] == "Done."
    assert json.loads(provider.accepted[-1].prompt.texts("result")[0]) == ORDERS
    assert "division by zero" in warnings()[0]


def test_pydantic_ai_passes_on_the_very_messages(provider):
    seen = []

    class Spy(WrapperModel):
        async def request(self, messages, *others):
            seen.append(messages)
            return await super().request(messages, *others)

    def units(messages):
        return [
            unit for each in messages for unit in ([each] if isinstance(each, ModelResponse) else each.parts)
        ]

    provider.script = Accountant(16)
    agent = with_pydantic_ai.agent("responses", Spy("openai-responses:gpt-6.1-sol"), **OPTIONS)
    history = asyncio.run(agent.run(TASK)).all_messages()
    assert_only_cut_messages_are_new(units(seen[-1]), units(history))
    assert seen[-1][-1].parts[-1] is history[-2].parts[-1]
    assert any(isinstance(unit, ToolReturnPart) and unit.content is ORDERS for unit in units(history))


def test_pydantic_ai_streams_its_output_after_an_overflow_inside_a_stream(provider):
    # `run_stream` would take the first remark for the output.
    provider.script = Accountant(20, n_remarks=0)
    provider.window, provider.overflows_inside_streams = 6_000, True
    agent = with_pydantic_ai.agent("responses", window=24_000, max_tokens=1000)

    async def stream():
        async with agent.run_stream(TASK) as result:
            return [text async for text in result.stream_text(delta=True, debounce_by=None)]

    deltas = asyncio.run(stream())
    assert len(deltas) > 1 and "".join(deltas) == f"The total is {TOTAL}."
    assert provider.overflowed


def test_the_agents_sdk_passes_on_the_very_items(provider):
    came, sent = [], []

    def note(data):
        came.append(data.model_data.input)
        return data.model_data

    class Spy(agents.OpenAIResponsesModel):
        async def get_response(self, instructions, items, *others, **keywords):
            sent.append(items)
            return await super().get_response(instructions, items, *others, **keywords)

    provider.script = Accountant(16)
    original = with_openai_agents.agent("responses")
    own = agents.RunConfig(model=Spy("gpt-6.1-sol", openai.AsyncOpenAI()), call_model_input_filter=note)
    agent, config = wrap(original, own, **OPTIONS)
    asyncio.run(agents.Runner.run(agent, TASK, run_config=config, max_turns=20))
    assert_only_cut_messages_are_new(sent[-1], came[-1])
    assert len(original.tools) == 3 and isinstance(own.model, Spy), "the originals stay as they were"


@dataclasses.dataclass
class Order:
    amount: int
    card: str = dataclasses.field(default="4111-secret", repr=False)


class Orders(pydantic.BaseModel):
    orders: list[Order]
    token: str = pydantic.Field("secret", repr=False)


@pytest.mark.parametrize("hand_off", [lambda agent: agent, agents.handoff], ids=["agent", "handoff"])
def test_the_agents_sdk_queries_objects_after_a_handoff_without_their_hidden_fields(
    provider, store, hand_off
):
    value = Orders(orders=[Order(order["amount"]) for order in ORDERS])

    @agents.function_tool(custom_data_extractor=lambda context: {"n": len(context.output.orders)})
    def list_orders():
        return value

    def script(prompt):
        match prompt.texts("result"):
            case []:
                return Reply("", (Call("transfer_to_clerk", {}),))
            case [_]:
                return Reply("", (Call("list_orders", {}),))
            case [_, view]:
                query = {"handle": suggested_handle(view), "jq": "[.orders[].amount] | add"}
                return Reply("", (Call("freeboard_read", query),))
        return Reply(prompt.texts("result")[-1])

    provider.script = script
    model = agents.OpenAIChatCompletionsModel("gpt-4o", openai.AsyncOpenAI())
    clerk = agents.Agent(name="clerk", model=model, tools=[list_orders])
    desk = agents.Agent(name="desk", model="gpt-6.1-sol", handoffs=[hand_off(clerk)])
    clerk.handoffs.append(desk)
    agent, config = wrap(desk, **OPTIONS)
    result = asyncio.run(agents.Runner.run(agent, TASK, run_config=config))
    assert result.final_output == str(TOTAL)
    [item] = [item for item in result.new_items if getattr(item, "output", None) is value]
    assert item.custom_data == {"n": len(ORDERS)}
    stored = [path.read_bytes() for path in store.rglob("*") if path.is_file()]
    assert any(b"amount" in data for data in stored) and not any(b"secret" in data for data in stored)


@pytest.fixture
def recorder():
    requests = []

    def handle(request):
        requests.append(request)
        return json_response(200, {"ok": True})

    with serve_http(handle) as url:
        yield url, requests


def test_the_client_leaves_alone_what_fits_and_what_is_no_request(recorder):
    url, requests = recorder
    inner = httpx2.Client(base_url=url, headers={"x-own": "kept"})
    spaced = json.dumps(HELLO, indent=3).encode()
    with freeboard.http.Client(inner, **OPTIONS) as client:
        for path, body in [
            ("/v1/chat/completions", spaced),
            ("/v1/chat/completions", b"{broken"),
            ("/v1/embeddings", spaced),
        ]:
            assert client.post(path, content=body).json() == {"ok": True}
            assert (requests[-1].path, requests[-1].body, requests[-1].headers["x-own"]) == (
                path,
                body,
                "kept",
            )
        assert client.get("/v1/models").json() == {"ok": True}
    assert inner.is_closed


def test_the_client_leaves_a_signed_body_alone(recorder, warnings):
    url, requests = recorder
    body = HELLO | {"tools": [{"type": "function", "function": {"name": "ping"}}]}
    with freeboard.http.Client(**OPTIONS) as client:
        for scheme in ("Bearer", "AWS4-HMAC-SHA256"):
            client.post(f"{url}/v1/chat/completions", json=body, headers={"authorization": f"{scheme} dummy"})
    assert [b"freeboard_read" in request.body for request in requests] == [True, False]
    assert "signed" in warnings()[0]


def test_the_client_passes_events_on_as_they_come():
    has_arrived = threading.Event()
    event = b'data: {"choices": [{"index": 0, "delta": {"content": "Hi"}}]}\r\n\r\n'

    def chunks():
        yield event[:-1]
        yield event[-1:]
        # The mock sends a chunk once it has the next.
        yield b": more\n\n"
        yield b"data: [DONE]\n\n" if has_arrived.wait(10) else b"late"

    with (
        serve_http(lambda _: EventStream(chunks())) as url,
        freeboard.http.Client(**OPTIONS) as client,
        client.stream("POST", f"{url}/v1/chat/completions", json=HELLO | {"stream": True}) as response,
    ):
        received = b""
        for chunk in response.iter_bytes():
            received += chunk
            has_arrived.set()
    assert received == event + b": more\n\ndata: [DONE]\n\n"


def test_the_client_passes_other_errors_on(provider):
    with (
        openai.OpenAI(api_key="wrong", http_client=freeboard.http.Client(**OPTIONS)) as client,
        pytest.raises(openai.AuthenticationError, match="key is not valid"),
    ):
        client.chat.completions.create(**HELLO)
