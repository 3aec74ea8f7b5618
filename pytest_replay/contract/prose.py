"""Tolerances for prose. They need a model, which a higher layer hands in as a `ProseReader`."""

import abc
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from pytest_replay.cassette.events import Ruling, Run
from pytest_replay.contract.numbers import numbers_in
from pytest_replay.contract.tolerances import Test
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json, canonical, digest


def _no_similarity(golden: str, candidate: str) -> float:
    raise ReplayError("Similar(...) cannot be applied here; compare with pytest or `pytest-replay diff`")


def _no_ruling(judge: "Judge", golden: str, candidate: str) -> Ruling | None:
    raise ReplayError(
        f"no answer of the judge {judge.model} is stored for these texts and this criterion, "
        "and only a live comparison asks it.\n"
        "Run pytest once with --replay-model or --replay-live, to store the answer."
    )


@dataclass
class ProseReader:
    """`ask` gives None where the judge is not to be asked, and the texts then count as different."""

    similarity: Callable[[str, str], float] = _no_similarity
    ask: "Callable[[Judge, str, str], Ruling | None]" = _no_ruling
    rulings: dict[str, Ruling] = field(default_factory=dict)

    def recall(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.rulings |= run.rulings


@dataclass(frozen=True, kw_only=True)
class Prose(Test):
    """A tolerance that consults a model. A deferred one does not, and allows what only the model could refuse."""

    _reader: ProseReader = field(default_factory=ProseReader, init=False, repr=False, compare=False)
    _deferred: bool = field(default=False, init=False, repr=False)

    def _using(self, reader: ProseReader, *, deferred: bool = False) -> Self:
        copy = replace(self)
        vars(copy).update(_reader=reader, _deferred=deferred)  # kept out of __init__, which is the user's
        return copy

    def _allows(self, golden: Json, candidate: Json) -> bool:
        return self._objection(golden, candidate) is None

    def _objection(self, golden: Json, candidate: Json) -> str | None:
        """Why the candidate is refused, if it is."""
        if not (isinstance(golden, str) and isinstance(candidate, str)):
            return "these are not both text"
        return None if golden == candidate else self._text_objection(golden, candidate)

    @abc.abstractmethod
    def _text_objection(self, golden: str, candidate: str) -> str | None: ...


@dataclass(frozen=True)
class Similar(Prose):
    """Texts with the same numbers, whose embeddings have a cosine similarity of at least `threshold`.

    It needs the extra `similar`. It tells subjects apart, and does not tell a claim from its denial.
    """

    threshold: float

    def __post_init__(self) -> None:
        if type(self.threshold) not in (int, float) or not 0 < self.threshold <= 1:
            raise ValueError(f"Similar takes a threshold above 0 and up to 1, such as 0.7, not {self.threshold!r}")

    def _text_objection(self, golden: str, candidate: str) -> str | None:
        old, new = numbers_in(golden), numbers_in(candidate)
        if old != new:
            sides = (", ".join(sorted(map(str, only))[:5]) or "none" for only in (old - new, new - old))
            return f"the numbers differ: {' -> '.join(sides)}"
        if bool(golden.strip()) != bool(candidate.strip()):
            return "one text is empty"
        if self._deferred or golden.split() == candidate.split():
            return None
        score = self._reader.similarity(golden, candidate)
        return None if score >= self.threshold else f"it is {int(score * 1000) / 1000:g}"

    def __str__(self) -> str:
        return f"similarity of {self.threshold:g} or more"


@dataclass(frozen=True)
class Judge(Prose):
    """Texts that `model`, a name that litellm knows, finds to meet `criterion`. Only a live comparison asks it."""

    criterion: str
    model: str = field(kw_only=True)

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) and text.strip() for text in (self.criterion, self.model)):
            raise ValueError('Judge takes two texts, as in Judge("Both promise the same", model="provider/name")')

    def _text_objection(self, golden: str, candidate: str) -> str | None:
        key, rulings = digest(canonical([self.model, self.criterion, golden, candidate])), self._reader.rulings
        if key not in rulings:
            if self._deferred:
                return None
            if (ruling := self._reader.ask(self, golden, candidate)) is None:
                return "an offline run does not ask it, nor one that differs elsewhere"
            rulings[key] = ruling
        return None if rulings[key].allowed else f"it said no: {rulings[key].reason}".removesuffix(": ")

    def __str__(self) -> str:
        return f"what the judge {self.model} accepts"
