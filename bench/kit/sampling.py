"""Interleaves samples, so that a slow spell of the machine affects every contender alike."""

import random
import statistics
from collections.abc import Callable, Sequence

# Takes one sample, and returns its seconds.
Sampler = Callable[[], float]


def sample_interleaved(samplers: Sequence[Sampler], rounds: int, warm_up: int = 1) -> list[list[float]]:
    """Returns the samples of each. The order varies, because one leaves the caches cold for the next."""
    samples: list[list[float]] = [[] for _ in samplers]
    pairs = list(zip(samplers, samples, strict=True))
    order = random.Random(0)
    for _ in range(warm_up + rounds):
        order.shuffle(pairs)
        for sampler, series in pairs:
            series.append(sampler())
    return [series[warm_up:] for series in samples]


def medians(samplers: Sequence[Sampler], rounds: int, warm_up: int = 1) -> list[float]:
    return [statistics.median(series) for series in sample_interleaved(samplers, rounds, warm_up)]
