"""What is done about one call of an observed function."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from pytest_replay.formats.values import Json


@dataclass(frozen=True)
class Observation:
    """`around` is entered for the call. If the function is not to `run`, it gives its `outcome`, or else `returns`."""

    around: AbstractContextManager[None]
    run: bool = True
    returns: Any = None
    outcome: dict[str, Json] | None = None

    def instead(self) -> Any:
        __tracebackhide__ = True
        from pytest_replay.formats.python.outcomes import replayed  # which few children need

        return self.returns if self.outcome is None else replayed(self.outcome)


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
