"""The rule that a run stays within bounds."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_replay.cassette.events import ModelCall
from pytest_replay.contract.rules.base import Breach, Rule
from pytest_replay.contract.rules.steps import History, Step
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import canonical, without_nulls


class Limit(Rule):
    """The most that one run may take. `repeats` is how often in a row a cycle of equal tool calls may be made."""

    def __init__(
        self,
        *,
        calls: int | None = None,
        tokens: int | None = None,
        usd: float | None = None,
        rejects: int | None = None,
        repeats: int | None = None,
    ) -> None:
        self._arguments = {"calls": calls, "tokens": tokens, "usd": usd, "rejects": rejects, "repeats": repeats}
        self._most = {name: most for name, most in self._arguments.items() if most is not None}
        if not self._most:
            raise TypeError("Limit needs calls=, tokens=, usd=, rejects= or repeats=, as in Limit(calls=10)")
        for name, most in self._most.items():
            least = 1 if name == "repeats" else 0
            kind, types = ("number", [int, float]) if name == "usd" else ("whole number", [int])
            if type(most) not in types or not least <= most < math.inf:
                raise ValueError(f"Limit({name}=...) takes a {kind} of at least {least}, not {most!r}")

    def _breaches(self, history: History) -> Iterator[Breach]:
        calls, rejects = history.calls, [step for step in history.steps if step.kind == "reject"]
        tokens = sum(call.usage.input + call.usage.output for call in calls if call.usage)
        usd = round(sum(call.usd or 0 for call in calls), 9)
        chats = sum(not call.embedding for call in calls)
        asked = [step for step in history.steps if step._when.reply]
        for name, used, reason, steps in (
            ("calls", chats, f"the run made {chats} model calls", asked),
            ("tokens", tokens, f"the run took {tokens:,} tokens in {len(calls)} model calls", asked),
            ("usd", usd, f"the run cost ${usd:.6g} in {len(calls)} model calls", asked),
            ("rejects", len(rejects), f"the run had {len(rejects)} reject{'s' if len(rejects) > 1 else ''}", rejects),
        ):
            if used > self._most.get(name, math.inf):
                yield Breach(name, reason, steps)
        if "repeats" in self._most:
            yield from _cycles(calls, asked, self._most["repeats"])
        self._need_figures(calls)

    def _need_figures(self, calls: Sequence[ModelCall]) -> None:
        """Raises ReplayError if a limited cost or token count is unknown, as it must not count as zero."""
        for call in calls:
            if "usd" in self._most and call.usd is None and call.usage:
                raise ReplayError(
                    f"{self} cannot be checked: the run holds no cost for {call.model}. Give its price in the ini "
                    f"file (replay_prices = {call.model} INPUT OUTPUT, in dollars for a million tokens) and make "
                    f"the run again, or use Limit(tokens=...)"
                )
            if not call.usage and ("tokens" in self._most or ("usd" in self._most and call.usd is None)):
                raise ReplayError(
                    f"{self} cannot be checked: {call.model or 'the model'} reported no usage. Have the request ask "
                    f"for it (a stream may need include_usage), or use Limit(calls=...)"
                )


def _cycles(calls: Sequence[ModelCall], asked: Sequence[Step], most: int) -> Iterator[Breach]:
    by_event: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
    for call in calls:
        # Sorted, as the calls of one reply have no order.
        by_event[call.event] += sorted((c.name, canonical(without_nulls(c.arguments))) for c in call.tool_calls)
    for event, made in by_event.items():
        cycle, times = _longest_cycle(made, most)
        if times > most:
            names = [name for name, _ in cycle]
            what = names[0] if len(cycle) == 1 else f"the cycle {', '.join(names)}"
            steps = [step for step in asked if step.event == event and step.name in names]
            exact = [step for step in steps if (step.name, canonical(without_nulls(step.fields))) in cycle]
            reason = f"{what} was called {times} times in a row with the same arguments"
            yield Breach(names[0], reason, exact or steps, event)


def _longest_cycle(made: list[tuple[str, str]], most: int) -> tuple[list[tuple[str, str]], int]:
    """The block that is repeated most often in a row, among those short enough to be there more than `most` times."""
    cycle, times = made[:1], 1
    for period in range(1, len(made) // (most + 1) + 1):
        streak = 0
        for index in range(period, len(made)):
            streak = streak + 1 if made[index] == made[index - period] else 0
            if streak // period + 1 > times:
                cycle, times = made[index - period + 1 : index + 1], streak // period + 1
    return cycle, times
