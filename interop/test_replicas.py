"""Replicas of both proxies, behind a real nginx, that share a store in a real SeaweedFS."""

import asyncio
import copy
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, pairwise

import pytest
from mcp import MCPError

from replicas.cluster import Cluster
from replicas.log_server import N_LINES, connect, log_text, serve_log_server
from replicas.nginx import start_load_balancer
from support.conversation import Conversation, ScriptedModel
from support.prompt_checks import assert_essentials_kept, assert_nothing_lost, is_cut, n_prefix_changes
from support.sdk_agents import AGENTS, API_ERRORS
from support.summaries import asks_for_summary, summaries_in
from testkit.freeboard import HANDLE
from testkit.loopback import is_listening
from testkit.mcp.sdk_client import read, texts_within_budget, view_of
from testkit.provider.conversation import Reply
from testkit.provider.mock import MockProvider
from testkit.seaweedfs import BUCKET
from testkit.tcp_proxy import serve_tcp_proxy
from testkit.timeouts import wait_until

WINDOW = 8000
MODELS = {"anthropic": "claude-fable-5-2", "chat": "gpt-4o"}
# The client's mode for each revision.
CLIENT_MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}
LOG_SIZE = len(log_text(0))
# How long a replica waits before it tries the bucket again after a failure.
BUCKET_BACKOFF_SECONDS = 5
# S3 gives the time of an object in whole seconds.
S3_TIME_RESOLUTION = 1.1


@pytest.fixture(scope="module")
def seaweedfs(starting_seaweedfs):
    starting_seaweedfs.wait_until_ready()
    assert starting_seaweedfs.unsigned_request("GET", f"/{BUCKET}/ready").status == 403
    return starting_seaweedfs


@pytest.fixture
def log_server():
    with serve_log_server() as log_server:
        yield log_server


@pytest.fixture
def provider():
    return MockProvider(ScriptedModel(), WINDOW, max_concurrency=2)


@pytest.fixture
def upstream(provider):
    with provider.serve() as url:
        yield url
    assert provider.validation_errors == []
    assert provider.overflowed == []


@pytest.fixture
def cluster(seaweedfs, tmp_path):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path, seaweedfs.port)


def begin_draining(replica):
    replica.process.terminate()
    wait_until(lambda: not is_listening(replica.port), "the replica to stop listening")
    assert replica.process.poll() is None, "it did not wait for its call"


async def fetch_handle(client, log_id):
    """Calls the tool, and returns the handle of its capped result."""
    return view_of((await client.call_tool("read_log", {"log_id": log_id})).content).handle


async def start_blocked_calls(log_server, client, log_ids):
    """Starts calls, and waits until they block in the server. nginx gives them to the replicas in turn."""
    log_server.blocked.update(log_ids)
    calls = [asyncio.create_task(fetch_handle(client, log_id)) for log_id in log_ids]
    await asyncio.to_thread(wait_until, lambda: set(log_ids) <= set(log_server.calls), "the calls to arrive")
    return calls


async def assert_reads_back(replica, handles):
    async with connect(replica.url) as client:
        for log_id, handle in handles.items():
            last_line = log_text(log_id).splitlines()[-1]
            assert last_line in await read(client, handle=handle, lines=f"{N_LINES}-")


def assert_object_names_hide_handles(seaweedfs, cluster, handles):
    names = list(seaweedfs.object_sizes(cluster.prefix))
    assert len(names) >= len(set(handles)) > 0
    # A name might be split into folders.
    assert [name for name in names for handle in handles if handle[4:] in name.replace("/", "")] == []


def handles_in(*turns):
    return {handle for turn in turns for part in turn.prompt.parts for handle in HANDLE.findall(part.text)}


def assert_cut_only_when_full(turns, api):
    """Before each change of the prefix, one more turn would not have fitted the window."""
    max_growth = max(
        later.usage.prompt_tokens - earlier.usage.prompt_tokens for earlier, later in pairwise(turns)
    )
    # Until the provider has counted them, Claude's tokens are put at twice those of this provider.
    # The count of the turn before may not have reached the bucket yet either.
    expected_growth = max_growth * (3.5 if api == "anthropic" else 1)
    usable_tokens = 0.95 * (WINDOW - turns[0].prompt.max_output_tokens)
    sizes = [pair[0].usage.prompt_tokens for pair in pairwise(turns) if n_prefix_changes(pair)]
    assert sizes and min(sizes) + expected_growth > usable_tokens, [
        turn.usage.prompt_tokens for turn in turns
    ]


@pytest.mark.parametrize("revision", CLIENT_MODES)
async def test_every_handle_outlives_the_replica_that_announced_it(seaweedfs, log_server, cluster, revision):
    killed, *survivors = replicas = [cluster.mcp(log_server.url) for _ in range(3)]
    async with connect(start_load_balancer(cluster, replicas).url, CLIENT_MODES[revision]) as client:
        assert client.protocol_version == revision
        await client.list_tools()
        in_flight = await start_blocked_calls(log_server, client, range(100, 103))
        handles = {log_id: await fetch_handle(client, log_id) for log_id in range(3)}
        # At once, so that a write which was left for later would be lost.
        handles |= zip(
            range(3, 6), await asyncio.gather(*(fetch_handle(client, n) for n in range(3, 6))), strict=True
        )
        killed.kill()
        log_server.blocked.clear()

        outcomes = await asyncio.gather(*in_flight, return_exceptions=True)
        answered = {
            log_id: outcome
            for log_id, outcome in enumerate(outcomes, 100)
            if not isinstance(outcome, MCPError)
        }
        assert [type(outcome) for outcome in answered.values()] == [str, str], outcomes
        handles |= answered | {log_id: await fetch_handle(client, log_id) for log_id in range(6, 9)}
        assert len(set(log_server.calls)) == len(log_server.calls), "a call was repeated"
        assert {await fetch_handle(client, 0), await fetch_handle(client, 0)} == {handles[0]}, (
            "they have different secrets"
        )

    for survivor in survivors:
        await assert_reads_back(survivor, handles)
    assert_object_names_hide_handles(seaweedfs, cluster, handles.values())


@pytest.mark.parametrize("api", MODELS)
def test_a_cut_outlives_the_replica_that_made_it(seaweedfs, provider, upstream, cluster, api):
    replicas = [cluster.llm(upstream, "--window", WINDOW) for _ in range(3)]
    balancer = start_load_balancer(cluster, replicas)
    model = provider.script
    killed = []

    def kill_the_first_to_cut(prompt):
        if is_cut(prompt) and not killed:
            killed.append(balancer.replica_serving(len(provider.accepted)))
            killed[0].kill()
        return model(prompt)

    provider.script = kill_the_first_to_cut
    conversation = Conversation(AGENTS[api](MODELS[api], streams=True))
    with pytest.raises(API_ERRORS, match="502"):
        conversation.run(balancer.url, n_turns=20)
    n_before = len(conversation.answers)
    wait_until(lambda: len(provider.accepted) > n_before, "the unanswered turn")
    conversation.run(balancer.url, n_turns=9)

    unanswered = provider.accepted.pop(n_before)
    assert provider.accepted[n_before].prompt.request == unanswered.prompt.request
    for n_answers, (turn, _) in enumerate(zip(provider.accepted, conversation.answers, strict=True)):
        assert_essentials_kept(turn.prompt, conversation, n_answers)
    assert n_prefix_changes(provider.accepted) >= 2
    assert_cut_only_when_full(provider.accepted, api)

    announced = handles_in(*provider.accepted)
    nodes = [replica.node for replica in replicas if replica not in killed]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(
            lambda node: [node.output("read", handle, "--raw") for handle in announced], nodes
        )
    assert first == second
    assert_nothing_lost(provider.accepted[-1].prompt, conversation, len(conversation.answers) - 1, nodes[0])
    assert_object_names_hide_handles(seaweedfs, cluster, announced)


def test_of_two_replicas_that_race_to_cut_one_wins_for_both(provider, upstream, cluster):
    agent = AGENTS["chat"](MODELS["chat"], streams=False)
    # Replies so long that whole turns have to be dropped.
    with MockProvider(ScriptedModel(n_sentences=80)).serve() as unlimited_url:
        Conversation(agent, entries_per_page=1).run(unlimited_url, n_turns=9)
    both_have_begun = threading.Barrier(2, timeout=20)
    serials = count()

    def never_the_same_summary(prompt):
        if not asks_for_summary(prompt):
            return Reply("Noted.")
        if (serial := next(serials)) < 2:
            both_have_begun.wait()
        return Reply(f"This is summary number {serial}.")

    def ask(replica):
        agent_copy = AGENTS["chat"](agent.model, agent.streams, history=copy.deepcopy(agent.history))
        agent_copy.connect(replica.url)
        agent_copy.ask()

    provider.script = never_the_same_summary
    *racers, late_replica = [cluster.llm(upstream, "--window", WINDOW, "--summarize") for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(ask, racers))
    n_summaries = len(provider.accepted) - 2
    assert n_summaries >= 2
    for replica in [*racers, late_replica]:
        ask(replica)

    turns = [turn for turn in provider.accepted if not asks_for_summary(turn.prompt)]
    assert len(turns) == 5 == len(provider.accepted) - n_summaries
    assert summaries_in(turns[0].prompt)
    assert len({json.dumps(turn.prompt.request) for turn in turns}) == 1, [
        summaries_in(t.prompt) for t in turns
    ]


async def test_a_replica_that_writes_keeps_the_bucket_near_its_budget(seaweedfs, log_server, cluster):
    budget = 10 * LOG_SIZE
    async with connect(cluster.mcp(log_server.url, "--store-max-size", budget).url) as client:
        for log_id in range(15):
            await fetch_handle(client, log_id)
    wait_until(lambda: sum(seaweedfs.object_sizes(cluster.prefix).values()) <= budget, "an eviction")
    assert sum(seaweedfs.object_sizes(cluster.prefix).values()) >= budget / 2, (
        "far more was evicted than had to be"
    )


async def test_what_was_read_lately_outlives_newer_content(seaweedfs, log_server, cluster):
    writer = cluster.mcp(log_server.url)
    reader = cluster.mcp(log_server.url)
    async with connect(writer.url) as client:
        oldest = {log_id: await fetch_handle(client, log_id) for log_id in range(2)}
        await asyncio.sleep(S3_TIME_RESOLUTION)
        unread = [await fetch_handle(client, log_id) for log_id in range(2, 8)]
    await asyncio.sleep(S3_TIME_RESOLUTION)
    # One from the bucket, and one from a cache.
    await assert_reads_back(reader, {0: oldest[0]})
    await assert_reads_back(writer, {1: oldest[1]})
    for replica in [writer, reader]:
        replica.process.terminate()
        assert replica.process.wait(timeout=20) == 0

    budget = 4 * LOG_SIZE
    node = cluster.new_node()
    node.output("store", "--store-max-size", budget)
    assert sum(seaweedfs.object_sizes(cluster.prefix).values()) <= budget
    for log_id, handle in oldest.items():
        assert node.output("read", handle, "--raw") == log_text(log_id)
    assert sum(node.run("read", handle, "--raw").returncode != 0 for handle in unread) >= 4


async def test_serves_while_the_service_is_down_and_recovers(
    seaweedfs, log_server, provider, upstream, cluster
):
    tcp_proxy = cluster.stack.enter_context(serve_tcp_proxy(seaweedfs.port))
    cluster.s3_port = tcp_proxy.port
    gateway = cluster.mcp(log_server.url)
    proxy = cluster.llm(upstream, "--window", WINDOW)
    conversation = Conversation(AGENTS["chat"](MODELS["chat"], streams=False))

    def run_to_the_next_cut():
        n_changes = n_prefix_changes(provider.accepted)
        while n_prefix_changes(provider.accepted) == n_changes:
            conversation.run(proxy.url)

    async def assert_capped_and_not_kept(replica, log_id):
        async with connect(replica.url) as client:
            result = await client.call_tool("read_log", {"log_id": log_id})
        text = "".join(texts_within_budget(result.content))
        assert not result.is_error and "not kept" in text and f"log {log_id:04} entry" in text
        assert "freeboard_read" not in text and not HANDLE.search(text)

    async with connect(gateway.url) as client:
        handles = {0: await fetch_handle(client, 0)}
    run_to_the_next_cut()
    kept = handles_in(*provider.accepted)

    tcp_proxy.is_up = False
    await assert_capped_and_not_kept(gateway, 1)
    started = time.monotonic()
    await assert_capped_and_not_kept(gateway, 2)
    assert time.monotonic() - started < BUCKET_BACKOFF_SECONDS / 2, "each call waits for the service"
    await assert_reads_back(gateway, handles)
    # This one has not even seen the store's secret.
    new_replica = cluster.mcp(log_server.url)
    await assert_capped_and_not_kept(new_replica, 3)
    run_to_the_next_cut()
    conversation.run(proxy.url, n_turns=2)
    assert any("not kept" in part.text for part in provider.accepted[-1].prompt.parts)
    assert handles_in(*provider.accepted) == kept

    tcp_proxy.is_up = True
    await asyncio.sleep(BUCKET_BACKOFF_SECONDS + 0.2)
    async with connect(new_replica.url) as client:
        assert await fetch_handle(client, 0) == handles[0]
    async with connect(gateway.url) as client:
        handles[4] = await fetch_handle(client, 4)
    await assert_reads_back(new_replica, handles)
    run_to_the_next_cut()
    conversation.run(cluster.llm(upstream, "--window", WINDOW).url)
    assert n_prefix_changes(provider.accepted[-2:]) == 0, "the new cut was not recorded"
    assert_cut_only_when_full(provider.accepted, "chat")
    new_handles = handles_in(*provider.accepted) - kept
    assert new_handles
    async with connect(gateway.url) as client:
        for handle in new_handles:
            assert await read(client, handle=handle, lines="1-")


def test_the_command_line_works_on_a_bucket(seaweedfs, cluster):
    neighbour = f"/{BUCKET}/{cluster.prefix}-neighbour/file"
    assert seaweedfs.signed_request("PUT", neighbour, body=b"not freeboard's").status == 200
    writer = cluster.new_node()
    reader = cluster.new_node()
    [handle] = set(HANDLE.findall(writer.output("cap", stdin=log_text(7))))

    assert handle in writer.output("store", "list")
    assert handle not in reader.output("store", "list")
    assert f"s3://{BUCKET}/{cluster.prefix}" in reader.output("store")
    assert reader.output("read", handle, "--raw") == log_text(7)
    assert "entry 1234" in reader.output("read", handle, "--grep", "entry 1234")
    assert_object_names_hide_handles(seaweedfs, cluster, [handle])

    reader.output("store", "clear")
    assert sum(seaweedfs.object_sizes(cluster.prefix).values()) < 1000
    for node in [reader, cluster.new_node()]:
        assert node.run("read", handle, "--raw").returncode != 0
    assert seaweedfs.signed_request("GET", neighbour).status == 200
    # Its cache still has the content, which must not pass for the bucket's having it.
    [handle] = set(HANDLE.findall(writer.output("cap", stdin=log_text(7))))
    assert cluster.new_node().output("read", handle, "--raw") == log_text(7)


@pytest.mark.parametrize("revision", CLIENT_MODES)
async def test_a_gateway_that_drains_fails_no_call(log_server, cluster, revision):
    draining, remaining, _ = replicas = [cluster.mcp(log_server.url) for _ in range(3)]
    async with connect(start_load_balancer(cluster, replicas).url, CLIENT_MODES[revision]) as client:
        await client.list_tools()
        in_flight = await start_blocked_calls(log_server, client, range(3))
        begin_draining(draining)
        handles = {log_id: await fetch_handle(client, log_id) for log_id in range(3, 6)}
        log_server.blocked.clear()
        handles |= enumerate(await asyncio.gather(*in_flight))
        assert await asyncio.to_thread(draining.process.wait, timeout=10) == 0
    await assert_reads_back(remaining, handles)


def test_an_llm_proxy_that_drains_fails_no_turn(provider, upstream, cluster):
    replicas = [cluster.llm(upstream, "--window", WINDOW) for _ in range(3)]
    balancer = start_load_balancer(cluster, replicas)
    model = provider.script

    def drain_during_the_second_turn(prompt):
        if len(provider.accepted) == 1:
            begin_draining(balancer.replica_serving(1))
        return model(prompt)

    provider.script = drain_during_the_second_turn
    Conversation(AGENTS["chat"](MODELS["chat"], streams=True)).run(balancer.url, n_turns=6)
    assert len(provider.accepted) == 6
    assert replicas[1].process.wait(timeout=10) == 0
