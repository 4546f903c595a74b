"""The error that stops a suite."""


class HarnessError(Exception):
    """The run cannot go on, or its results would mean nothing."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise HarnessError(message)
