"""Tells a failure that the soak caused from one that it did not."""

from collections.abc import Callable


class ExpectedFault:
    """A context manager that is entered for as long as a fault is injected."""

    def __init__(self) -> None:
        self._begun = 0
        self._ended = 0

    def __enter__(self) -> None:
        self._begun += 1

    def __exit__(self, *_: object) -> None:
        self._ended += 1

    def watch(self) -> Callable[[], bool]:
        """Returns a function that tells whether the fault has been active at any time since this call."""
        ended = self._ended
        return lambda: self._begun > ended
