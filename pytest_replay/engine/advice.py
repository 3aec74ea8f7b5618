"""The engine knows what would put a result right. How to type that is for whoever feeds it."""

from typing import Literal, Protocol, TypeAlias

Remedy: TypeAlias = Literal[
    "record",
    "rerecord",
    "restore",
    "retry",
    "keep_rule",
    "replace_golden",
    "fill_in",
    "compare_live",
    "accept_offline",
    "accept_unplayed",
    "allow_empty",
]


class Adviser(Protocol):
    """Words the advice for one test. `report/advice.py` does so for pytest."""

    def remedy(self, remedy: Remedy) -> tuple[str, ...]: ...

    def stale(self, volatile: str | None) -> tuple[str, ...]:
        """`volatile` names the patterns that would cure it, if any would."""

    def accept(self, *, enough_runs: bool, has_rivals: bool) -> tuple[str, ...]:
        """A rival is another candidate whose runs are stored for the same test."""

    def steady_it(self, goldens: int) -> str:
        """For a test that varies with nothing changed."""
