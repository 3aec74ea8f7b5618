"""A test's own check: it follows the facts that the candidate seems to have changed, until they are settled."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Generic, TypeVar

from pytest_replay.judging.diff.facts import WHOLE
from pytest_replay.judging.gates.base import FreshGoldens, Plan, Suspicion
from pytest_replay.judging.gates.fact_table import FactTable, Measure
from pytest_replay.judging.gates.looks import Look, horizon, looks
from pytest_replay.judging.gates.permutation import p_value
from pytest_replay.judging.result import Fact, Suspect

R = TypeVar("R")

# From this noise on, most runs of an unchanged agent match no golden run, and rerunning them all would cost too much.
TOO_NOISY = 0.75
_MOST = 0.75  # the separation from which a fact is a suspect
_VARIES, _FEW = 0.5, 3
_MOST_LABELLINGS = 200_000


class OwnCheck(Generic[R]):
    """Runs are added as they are made. It takes golden ones from `fresh` where those that are stored are too few."""

    def __init__(
        self, goldens: Sequence[R], measure: Measure[R], plan: Plan, fresh: FreshGoldens[R], max_divergence: float = 0
    ) -> None:
        self.table, self._plan, self._fresh, self._max_divergence = FactTable(measure), plan, fresh, max_divergence
        self.stored = [*map(self.table.add, goldens)]
        self.runs: list[int] = []
        self.horizon = horizon(len(goldens), plan.peers)
        self.looks = looks(len(goldens), plan.sample, plan.peers, plan.max_runs)
        self.p_value: float | None = None  # at the last look that was made
        self.is_proven = False
        self._ahead, self._goldens, self._can_buy = list(self.looks), list(self.stored), True
        self._matches: list[bool] = []
        self._suspects: list[Fact] = []
        self._followed: list[Fact] = []  # the last that there were

    def add(self, run: R, matches: bool) -> None:
        self.runs.append(self.table.add(run))
        self._matches.append(matches)
        if len(self.runs) >= self._plan.sample:
            self._suspects = self._find_suspects()
            self._followed = self._suspects or self._followed
            while self._ahead and not self.is_proven and self._advance(self._ahead[0]):
                del self._ahead[0]

    @property
    def wants_more(self) -> bool:
        made = len(self.runs)
        return made < self._plan.sample or (bool(self._suspects) and not self.is_proven and made < self._plan.max_runs)

    @property
    def differs(self) -> bool:
        """Whether more runs matched no golden run than the marker allows."""
        return self._matches.count(False) / len(self._matches) > self._max_divergence

    def noisy_facts(self) -> list[Fact]:
        return [fact for fact in self.table.facts(self.stored) if self.table.noise(fact, self.stored) >= TOO_NOISY]

    def suspicion(self) -> Suspicion:
        is_over = len(self.runs) >= self._plan.max_runs and not self.is_proven
        facts = [fact for fact in self._suspects if not (is_over and self._is_excused(fact))]
        found = [self._suspect(fact) for fact in facts if not _is_implied(fact, facts)]
        found.sort(key=lambda suspect: (not suspect.steady, -suspect.runs))
        fresh = self._goldens[len(self.stored) :]
        always = [each for each in found if each.runs == len(self.runs)]
        # A rare outcome comes a few times in a row by chance.
        is_unsettled = is_over and any(each.steady or each.runs >= 2 * len(self.stored) for each in always)
        return Suspicion(
            suspects=tuple(found),
            is_unsettled=is_unsettled,
            unlike=self._unlike(found[0].fact) if found else (),
            noisy=tuple(
                f for f in self.noisy_facts() if not any((f.commit, f.path) == (s.commit, s.path) for s in facts)
            ),
            runs_to_settle=self._cost(found[0]) if found and not self.is_proven else 0,
            fresh_goldens=len(fresh),
            fresh_differ=any(2 * self._departing(fact, fresh) > len(fresh) for fact in self._followed),
        )

    def _advance(self, look: Look) -> bool:
        """Buys the golden runs that are due, and makes the look if all its runs are there."""
        made = len(self.runs)
        # A candidate run clears a suspect most cheaply, until there are more of them than golden ones.
        due = look.goldens if made >= look.runs else min(look.goldens, made) if look is self.looks[0] else 0
        while self._suspects and self._can_buy and len(self._goldens) < due:
            if (run := self._fresh.take()) is None:
                self._can_buy = False
            else:
                self._goldens.append(self.table.add(run))
            self._suspects = self._find_suspects()
        if made >= look.runs and (self._suspects or self.differs):
            sample = self.table.sample(self._goldens[: look.goldens], self.runs[: look.runs])
            if sample.goldens == look.goldens or not self._can_buy:
                self.p_value = p_value(sample, most=min(math.ceil(10 / look.level), _MOST_LABELLINGS))
                self.is_proven = self.p_value <= look.level
        return made >= look.runs

    def _find_suspects(self) -> list[Fact]:
        table, stored, runs = self.table, self.stored, self.runs

        def is_suspect(fact: Fact) -> bool:
            separation = table.separation(fact, stored, runs)
            if separation < _MOST or separation <= self._max_divergence or table.noise(fact, stored) >= TOO_NOISY:
                return False
            return not self._varies(fact)

        return list(filter(is_suspect, table.facts([*stored, *runs])))

    def _varies(self, fact: Fact) -> bool:
        """Whether it varies on the golden's model too, so that the stored runs agree by chance."""
        # No runs that we may make could prove that the golden's model has drifted, so there is no use in more.
        is_beyond_proof = self.horizon > 2 * self._plan.max_runs
        if self._is_informed and is_beyond_proof and self.table.separation(fact, self._goldens, self.runs) < _VARIES:
            return True
        if self.table.noise(fact, self.runs) < _VARIES:
            return False
        if self._is_informed:
            return self.table.noise(fact, self._goldens) >= _VARIES
        # With none to buy, they are like the stored ones only where the candidate is the golden's own model.
        return len(self.stored) <= _FEW and not self._can_buy and self._fresh.are_like_stored

    @property
    def _is_informed(self) -> bool:
        """Whether there are fresh golden runs that may speak for the candidate, and not only against it."""
        return len(self._goldens) > len(self.stored) and self._fresh.are_like_stored

    def _is_excused(self, fact: Fact) -> bool:
        """Whether the golden's model does as the candidate does, and the stored runs may lack that by chance."""
        if not self._is_informed or self.table.separation(fact, self._goldens, self.runs) >= _MOST:
            return False
        later = [*self._goldens[len(self.stored) :], *self.runs]
        return len(later) < self.horizon or self._departing(fact, later) < len(later)

    def _suspect(self, fact: Fact) -> Suspect:
        return Suspect(fact, self._departing(fact, self.runs), steady=not self.table.noise(fact, self.stored))

    def _departing(self, fact: Fact, runs: Sequence[int]) -> int:
        return sum(self.table.separation(fact, self.stored, [run]) >= _MOST for run in runs)

    def _unlike(self, fact: Fact) -> tuple[int, ...]:
        """The places of the stored golden runs that differ in it from most of the candidate's."""
        apart = ([*map(bool, self.table.between(fact, [golden], self.runs))] for golden in self.stored)
        return tuple(place for place, found in enumerate(apart) if fmean(found) > 1 / 2)

    def _cost(self, suspect: Suspect) -> int:
        """The runs of a live comparison, on both models, that could settle it."""
        enough = self.looks or looks(len(self.stored), 1, self._plan.peers, self.horizon)
        look = enough[0] if suspect.steady and len(self.runs) < enough[0].runs else enough[-1]
        return look.runs + look.goldens - len(self.stored)


def _is_implied(fact: Fact, facts: Sequence[Fact]) -> bool:
    """Whether another of the `facts` says it better."""
    if fact.kind == "value" and Fact("field", fact.commit, fact.path) in facts:
        return True
    return Fact("count", fact.commit) in facts if fact.kind in ("field", "value") else fact == WHOLE and len(facts) > 1
