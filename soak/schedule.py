"""The order of a run: a warm-up, a sample of resources, the main rounds, another sample, and the shutdown.

The seed fixes each proxy's calls and faults, and the rounds in which the disk fails. How they interleave is
left to chance.
"""

import asyncio
import contextlib
import math
from collections.abc import Iterator
from random import Random

from soak import orphans, resources, scenarios, shutdowns
from soak.context import Context
from soak.scenarios import Agent, Scenario
from soak.stats import Check

ROUNDS = 20
WARM_UP_ROUNDS = 5
# Seconds for abandoned sessions to expire, idle threads to end after ten, and their memory to go back.
SETTLE_SECONDS = 14
# Each missing answer takes its time, so a run that has gone wrong is cut short.
MAX_MISSING_ANSWERS = 10
REQUIRED_EVENTS = ("not kept", "cut", "stub followed", "read by lines", "read by grep", "read by jq")

# An action, and the key from which its content is made.
Call = tuple[str, int]


def plan_calls(scenario: Scenario, calls: int, rounds: int, random: Random) -> list[list[Call]]:
    """Plans the calls of each round. Every action comes at least once."""
    count = math.ceil(calls * scenario.share)
    actions = [
        action for action, rate in scenario.mix.items() for _ in range(math.ceil(count * rate / 10_000))
    ]
    actions += ["small"] * (count - len(actions))
    random.shuffle(actions)
    return [
        [(action, random.randrange(10**9)) for action in actions[start::rounds]] for start in range(rounds)
    ]


async def run_agent(context: Context, agent: Agent, calls: Iterator[Call]) -> None:
    for action, key in calls:
        if len(context.stats.failures.get(Check.ANSWERED, [])) >= MAX_MISSING_ANSWERS:
            return
        context.stats.events[action] += 1
        if action == "store deleted":
            context.disk.delete_store()
        else:
            await agent.perform(action, key)


async def run_rounds(
    context: Context, all_scenarios: list[Scenario], calls: int, rounds: int, random: Random
) -> None:
    plans = [plan_calls(scenario, calls, rounds, random) for scenario in all_scenarios]
    agents = [
        [scenario.new_agent(number) for number in range(scenarios.AGENTS_PER_SCENARIO)]
        for scenario in all_scenarios
    ]
    disk_full_rounds = random.sample(range(rounds), rounds // 5)
    for number in random.sample(range(rounds), rounds // 5):
        round_calls = random.choice(plans)[number]
        round_calls.insert(random.randint(0, len(round_calls)), ("store deleted", 0))
    async with asyncio.TaskGroup() as shutdown_tasks:
        for number in range(rounds):
            kind = shutdowns.KINDS[number % len(shutdowns.KINDS)]
            context.stats.events[kind] += 1
            if number in disk_full_rounds:
                context.stats.events["disk full"] += 1
            shutdown_tasks.create_task(shutdowns.run_shutdown(context, kind, number))
            with context.disk.filled() if number in disk_full_rounds else contextlib.nullcontext():
                async with asyncio.TaskGroup() as agent_tasks:
                    for plan, scenario_agents in zip(plans, agents, strict=True):
                        shared = iter(plan[number])
                        for agent in scenario_agents:
                            agent_tasks.create_task(run_agent(context, agent, shared))
    await asyncio.gather(*(agent.close() for scenario_agents in agents for agent in scenario_agents))


async def sample_when_idle(all_scenarios: list[Scenario]) -> list[resources.ResourceUsage]:
    await asyncio.sleep(SETTLE_SECONDS - 1)
    for scenario in all_scenarios:
        if scenario.upstream:
            scenario.upstream.close_idle_connections()
    await asyncio.sleep(1)
    return [resources.sample(scenario.proxy.process.pid) for scenario in all_scenarios]


def check_for_leaks(
    context: Context, name: str, early: resources.ResourceUsage, late: resources.ResourceUsage
) -> None:
    context.stats.resource_usage[name] = (early, late)
    for resource, before, after, tolerance in zip(
        early._fields, early, late, resources.TOLERANCE, strict=True
    ):
        context.stats.check(
            Check.NO_LEAK, after <= before + tolerance, name, f"{resource} went from {before} to {after}"
        )


async def run(context: Context, calls: int, seed: int) -> None:
    random = Random(seed)
    warm_up = calls * WARM_UP_ROUNDS // ROUNDS
    orphans.become_subreaper()
    try:
        all_scenarios = await scenarios.start(context)
        await run_rounds(context, all_scenarios, warm_up, WARM_UP_ROUNDS, random)
        early = await sample_when_idle(all_scenarios)
        await run_rounds(context, all_scenarios, calls - warm_up, ROUNDS - WARM_UP_ROUNDS, random)
        late = await sample_when_idle(all_scenarios)
        for scenario, before, after in zip(all_scenarios, early, late, strict=True):
            check_for_leaks(context, scenario.proxy.name, before, after)
        await asyncio.gather(*(scenario.stop() for scenario in all_scenarios))
        await orphans.wait()
    finally:
        left = orphans.kill()
        await orphans.wait()
    context.stats.check(Check.NOTHING_LEFT, not left, "after the end", left)
    for event in REQUIRED_EVENTS:
        context.stats.check(
            Check.EXERCISED, context.stats.events[event] > 0, event, "it never happened; use more calls"
        )
