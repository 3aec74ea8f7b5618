"""What a golden holds in clear, though today's rules would scrub it.

A golden may be older than a rule. If a run scrubbed what its golden did not, their requests and commits would differ.
If the golden were scrubbed to match, the application would get other replies than it was recorded with. So the run
leaves those values alone. The golden is read only when a run meets a secret, which most never do.
"""

import functools
import pickle
import re
from collections.abc import Sequence

from pytest_replay.cassette.events import Run
from pytest_replay.cassette.redaction import pairs
from pytest_replay.cassette.redaction.scrubber import Scrubber
from pytest_replay.cassette.redaction.secrets import is_marked_safe
from pytest_replay.cassette.redaction.substrings import LongText
from pytest_replay.contract.volatile import Patterns
from pytest_replay.upstream.rewriting import scrubbed

_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9]+")


class _Collector(Scrubber):
    """Is shown all that a scrubber would be, and changes none of it."""

    def __init__(self) -> None:
        super().__init__({})
        self.texts: set[str] = set()
        self.fields: list[pairs.Pair] = []

    def text(self, text: str) -> str:
        self.texts.add(text)
        return text

    def _takes(self, pair: pairs.Pair, lead: str = "") -> bool:
        self.fields.append(pair)
        return False


class ClearValues:
    def __init__(self, runs: Sequence[Run], volatile: Sequence[re.Pattern[str]] = ()) -> None:
        self._runs, self._volatile = runs, Patterns(volatile)

    def anywhere(self, text: str) -> bool:
        return self._may_hold(text) and self._text.holds(text)

    def under_a_secret_name(self, value: str) -> bool:
        """A volatile value is new on each run, so it counts if the golden has one of its kind."""
        masked = self._volatile.masked(value)
        # The dump has no digits for a number.
        return (value.isdigit() or self._may_hold(masked)) and masked in self._named

    def _may_hold(self, text: str) -> bool:
        """Rules most secrets out without a walk through the golden's events."""
        return self._dump.holds(max(_NEVER_ESCAPED.findall(text), key=len, default=""))

    @functools.cached_property
    def _dump(self) -> LongText:
        """pickle is only a quick way to put every string in one place, each shared message once. Nothing loads it."""
        try:
            return LongText(pickle.dumps(self._runs).decode("latin-1"))
        except Exception:  # a run that was just made may hold the application's own subclass of a JSON type
            return self._text

    @functools.cached_property
    def _collected(self) -> _Collector:
        collector = _Collector()
        for run in self._runs:
            for event in run.events:
                scrubbed(event, collector)
        return collector

    @functools.cached_property
    def _text(self) -> LongText:
        return LongText("\0".join(self._collected.texts))

    @functools.cached_property
    def _named(self) -> set[str]:
        found = [*self._collected.fields, *(pair for text in self._collected.texts for pair in pairs.in_text(text))]
        by_look = [pair for pair in found if not (pair.is_certain or is_marked_safe(pair.name, pair.value))]
        return {self._volatile.masked(pair.value) for pair in by_look}
