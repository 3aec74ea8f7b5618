"""Finds, in the user's checkout, the golden that a stored candidate met. It may have been stored in another."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Origin
from pytest_replay.errors import ReplayError


def golden_of(path: Path, test: str, origin: Origin) -> Path:
    """The path in `origin` is only a hint: what is returned is a golden of `test`. Raises ReplayError."""
    for place in _places(path, test, origin):
        header = files.read_header(place) if os.path.isfile(place) else None
        if header and not header.candidate and (header.test == test or _was_moved(place, test, origin)):
            return place
    raise ReplayError(
        f"no golden of this test was found from here; it met {'/'.join(_steps(origin.golden))}. "
        "Run this in the project's folder, or restore the golden"
    )


def _places(path: Path, test: str, origin: Origin) -> Iterator[Path]:
    roots, steps = _roots(), _steps(origin.golden)
    for start in range(len(steps) - 1):
        yield from (root.joinpath(*steps[start:]) for root in roots)
    yield from (root / _tails(test)[0] for root in roots)
    # The project may lie below this folder, or keep its goldens outside itself. Another checkout's are left alone.
    written = Path(os.path.abspath(path.parent / origin.golden))
    top = roots[-1] if (roots[-1] / ".git").exists() else roots[0]
    if Path(os.path.abspath(path)).is_relative_to(top) or written.is_relative_to(top):
        yield written


def _roots() -> list[Path]:
    """This folder and those above it, as far as the top of its checkout."""
    above = [Path.cwd(), *Path.cwd().parents]
    top = next((index for index, folder in enumerate(above) if (folder / ".git").exists()), len(above))
    return above[: top + 1]


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step not in ("", ".", "..")]


def _tails(test: str) -> tuple[str, str]:
    """How the path of a test's golden ends: by default, and under `replay_dir`."""
    module, name = PurePosixPath(*_steps(test.partition("::")[0])), files.name_for(test)
    return str(module.parent / "cassettes" / module.stem / name), str(module.parent / module.stem / name)


def _was_moved(place: Path, test: str, origin: Origin) -> bool:
    """A golden that moved with its test still has the old id in its header."""
    is_in_place = place.as_posix().endswith(tuple("/" + tail for tail in _tails(test)))
    return is_in_place and files.file_digest(place) == origin.golden_digest
