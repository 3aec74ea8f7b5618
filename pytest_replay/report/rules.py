"""The steps that broke a rule, as lines."""

from pytest_replay.formats.values import Json
from pytest_replay.formats.wording import cut
from pytest_replay.judging.result import Difference
from pytest_replay.report.text import commit_text

_MOST_STEPS = 8


def rule_step_lines(difference: Difference) -> list[str]:
    """The steps in the order they were made. The middle of a long list is left out."""
    lines = [_step_line(step, difference.event) for step in difference.steps]
    if len(lines) > _MOST_STEPS + 1:
        half = _MOST_STEPS // 2
        lines[half:-half] = [f"and {len(lines) - _MOST_STEPS} more"]
    return lines


def _step_line(step: dict[str, Json], event: str | None) -> str:
    places = [f"model call {step['model_call']}"] if step["model_call"] else []
    if step["event"] is not None and (step["kind"] == "event" or step["event"] != event):
        places.append(f"event {step['event']}")
    text = cut(commit_text(step["name"], step["fields"]), 160) + (f"   ({', '.join(places)})" if places else "")
    return text if step["rejected"] is None else f"{text}   rejected: {cut(step['rejected'], 120)}"
