"""A recording as text, and as the data of `show --json`."""

from collections.abc import Iterator, Sequence

from pytest_replay.cassette import events
from pytest_replay.cassette.events import Cassette, Event, Run
from pytest_replay.cassette.values import Json
from pytest_replay.compare.commits import tool_fields
from pytest_replay.compare.departure import call_text
from pytest_replay.dialects.base import named, read_request
from pytest_replay.report.text import cut, plural, safe, value_text

_WIDTH = 160


def show_data(cassettes: Sequence[Cassette]) -> dict[str, Json]:
    return {"runs": [{"test": each.test, **_run_data(run)} for each in cassettes for run in each.runs]}


def _run_data(run: Run) -> dict[str, Json]:
    calls = [
        {
            "model": call.model,
            "text": call.text,
            "tool_calls": [{"name": each.name, "arguments": each.arguments} for each in call.tool_calls],
        }
        for call in run.of(events.ModelCall)
    ]
    return {
        "model_calls": calls,
        "commits": [{"name": each.name, "fields": each.fields} for each in run.commits],
        "rejects": [{"name": r.name, "fields": r.fields, "reason": r.reason} for r in run.of(events.Reject)],
        "failure": run.failure,
        **{key: value for key in ("task", "trial", "reward") if (value := getattr(run, key)) is not None},
    }


def timeline(cassette: Cassette) -> Iterator[str]:
    origin = f" (candidate {cassette.candidate.name}, {cassette.candidate.verdict})" if cassette.candidate else ""
    yield safe(cassette.test + origin)
    for number, run in enumerate(cassette.runs, 1):
        counts = f"{plural(len(run.of(events.ModelCall)), 'model call')}, {plural(len(run.commits), 'commit')}"
        counts += "" if run.reward is None else f", reward {run.reward:g}"
        yield safe(f"run {number} of {len(cassette.runs)}: {counts}")
        said: set[str] = set()
        for event in run.events:
            yield from (safe(f"  {label:<9}{text}") for label, text in _lines(event, said))
        if run.failure:
            yield safe(f"  {'failed':<9}{run.failure}")


def _lines(event: Event, said: set[str]) -> Iterator[tuple[str, str]]:
    """A commit is shown whole, and all else is cut to a line."""
    if isinstance(event, events.Commit):
        yield "COMMIT", call_text(event.name, event.fields)
    elif isinstance(event, events.Reject):
        yield "reject", cut(f"{call_text(event.name, event.fields)}: {event.reason}", _WIDTH)
    elif isinstance(event, events.Input):
        yield "event", cut(f"{event.event}: {value_text(event.data)}", _WIDTH)
    elif isinstance(event, events.ToolResult):
        yield "result", cut(f"{event.name}: {event.content}", _WIDTH)
    elif isinstance(event, events.Exchange):
        yield (
            "http",
            f"{event.method} {event.url} -> {event.response.status}" + " (invented)" * event.invented,
        )
    elif isinstance(event, events.ModelCall):
        for message in read_request(named(event.dialect), event.url, event.request).messages:
            if message.role in ("system", "user") and message.text not in said:
                said.add(message.text)
                yield message.role, cut(message.text, _WIDTH)
        proposals = [call_text(call.name, tool_fields(call)) for call in event.tool_calls]
        for text in [*filter(None, [event.text]), *proposals] or ["(embedding)" if event.embedding else "(nothing)"]:
            yield "model", cut(f"{event.model}: {text}" if event.model else text, _WIDTH)
