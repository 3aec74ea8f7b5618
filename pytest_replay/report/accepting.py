"""The commands that accept stored runs. Each takes only the runs that were shown, and calls no model."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_replay.engine.store.stored import seen_digest
from pytest_replay.formats.wording import plural
from pytest_replay.judging.result import Result

WANTED = "If this is the behaviour you want"
_NOT_ALL_SHOWN = "Not all of this is shown here. An HTML or JSON report has the rest, and the command that accepts it."


def accept_command(results: Sequence[Result], tests: Sequence[str], candidate: str | None, folder: str | None) -> str:
    """`tests` and `candidate` must select the `stored` runs of these results, and no others."""
    return shlex.join(
        [
            *("pytest-replay", "accept", *tests),
            *[f"--candidate={candidate}"] * bool(candidate),
            *[f"--from={folder}"] * bool(folder),
            *["--allow-fewer-runs"] * any(result.runs < result.golden_runs for result in results),
            f"--seen={seen_digest(str(result.stored) for result in results)}",
        ]
    )


def with_accept(result: Result, command: str, buy_more: str | None = None) -> Result:
    """`buy_more` is the command that makes as many runs as the golden has. Only a test that differs gets advice."""
    if result.verdict == "unaffected":  # its runs are the golden's own
        return result
    advice = []
    if result.runs < result.golden_runs:
        said = f"The golden has {plural(result.golden_runs, 'run')}, and the candidate only {result.runs}"
        advice.append(fewer_runs_line(said, buy_more))
    advice.append(f"{WANTED}: {command}")
    return replace(result, accept=command, advice=(*result.advice, *advice * bool(result.differences)))


def fewer_runs_line(said: str, buy_more: str | None) -> str:
    how = (
        f"To make more, and look again: {buy_more}" if buy_more else "A live comparison with --replay-runs makes more."
    )
    return f"{said}, which would show less noise. {how}"


def withheld(advice: Iterable[str]) -> list[str]:
    """The advice for a place that does not show everything that would be accepted."""
    return [_NOT_ALL_SHOWN if line.startswith(f"{WANTED}: ") else line for line in advice]


def folder_name(here: Path, root: Path) -> str:
    """From the name of the checkout on, or else of the `root`. A whole path would mean nothing on another machine."""
    above = (here, *here.parents)
    top = next((folder for folder in above if (folder / ".git").exists()), root if root in above else here)
    return here.relative_to(top.parent).as_posix()
