"""Logs what a run does to the world other than by HTTP or a watched function. Email is one such effect."""

from pytest_replay.cassette.events import CommitSource, Effect, Run
from pytest_replay.formats.values import Json, canonical
from pytest_replay.session.recorder import Recorder
from pytest_replay.session.scope import note_write


class Effects:
    """An interceptor logs each effect, and really performs it only where the run does not hold writes back."""

    def __init__(self, recorder: Recorder, golden: Run) -> None:
        self._recorder = recorder
        self._refusals: dict[str, list[str | None]] = {}
        for effect in golden.of(Effect):
            self._refusals.setdefault(canonical([effect.name, effect.fields]), []).append(effect.refusal)

    def add(
        self, name: str, fields: dict[str, Json], refusal: str | None = None, source: CommitSource = "effect"
    ) -> None:
        note_write(self._recorder)
        self._recorder.add(Effect(name=name, fields=fields, refusal=refusal, source=source, **self._recorder.place()))

    def recorded_refusal(self, name: str, fields: dict[str, Json], permanent: str) -> str | None:
        """For an effect that is held back: what the world said, if it turned the same one down while recording.

        A refusal that starts with `permanent` is given every time, and any other as often as it was.
        """
        with self._recorder.lock:
            said = self._refusals.get(canonical([name, self._recorder.scrubber.value(fields)]), [])
            if not said:
                return None
            return said[0] if len(said) == 1 and said[0] and said[0].startswith(permanent) else said.pop(0)
