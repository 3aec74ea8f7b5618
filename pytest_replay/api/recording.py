"""`record`."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette, Run
from pytest_replay.errors import ReplayError
from pytest_replay.formats.http_bodies import decoded
from pytest_replay.importers.foreign import finished
from pytest_replay.importers.reading import is_ours
from pytest_replay.importers.source import WRONG_SHAPE, RunScrubber, cause_of

if TYPE_CHECKING:
    from pytest_replay.intercept.observer import Observer


@contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Write the model calls, HTTP requests and emails that the process makes in the block to a cassette at `path`.

    It only observes: everything is really sent, and no reply is changed.
    """
    from pytest_replay.intercept import observer as observers  # imports every HTTP client

    target = Path(path).absolute()
    if target.exists() and (target.is_dir() or (target.stat().st_size and not is_ours(target))):
        raise ReplayError(f"{files.shown(target)} is there already, and is not a cassette")
    observers.check_idle()
    observer, failure = observers.Observer(), None
    try:
        with observers.observing(observer):
            yield
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            failure = f"the block raised {type(error).__name__}: {error}".removesuffix(": ")
        raise
    finally:
        run = _observed(observer, failure)
        files.write(target, Cassette(target.stem, (run,)))
        if run.failure and not failure:
            warnings.warn(f"{files.shown(target)} cannot be compared: {run.failure}", stacklevel=3)


def _observed(observer: "Observer", failure: str | None) -> Run:
    from pytest_replay.importers.traffic import Traffic
    from pytest_replay.intercept.observer import Passing

    scrubber = RunScrubber()
    traffic, problems = Traffic(scrubber), [f"a model call over {what} was not seen" for what in observer.unseen]
    for seen in observer.seen:
        if not isinstance(seen, Passing):
            traffic.events.append(seen)
        elif seen.answer:
            try:
                request = replace(seen.request, content=decoded(seen.request.content, seen.request.headers))
                traffic.exchange(request, seen.answer, seen.seconds)
            except WRONG_SHAPE as error:
                problems.append(cause_of(error))
    run = traffic.run()
    reasons = [failure, run.failure, *problems, None if run.events else "nothing was recorded"]
    return finished(replace(run, failure=next(filter(None, reasons), None)), scrubber, "record")
