"""The spans of a trace as one run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_replay.cassette.events import Commit, Event, ModelCall, Reject, Run, ToolCall, ToolResult
from pytest_replay.compare.commits import is_rejected, tool_fields
from pytest_replay.compare.contract import Contract
from pytest_replay.compare.reads import is_look_up
from pytest_replay.importers.calls import CallLog, model_call
from pytest_replay.importers.source import WRONG_SHAPE, Source, cause_of
from pytest_replay.importers.spans import Span, ToolUse, error_of, has_cut_output, kind_of, read_model, read_tool
from pytest_replay.importers.spool import grouped

_NO_CONTENT = (
    "it was exported without message content, so its model calls cannot be compared. Turn content capture on "
    "(for OpenTelemetry, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT) and export it again"
)
_CUT = "its model calls' replies are not whole JSON. Raise the exporter's limit on an attribute's length"
_NO_INPUT = "some model calls have no whole input, so rejects may be missed and `run` cannot send those turns"


def runs_of(source: Source, spans: Iterable[Span]) -> Iterator[Run]:
    """A trace's spans may be anywhere in the file. Several with one id are pieces of one span."""
    traces = idle = 0
    for trace, pieces in grouped((span.trace, span) for span in spans):
        traces += 1
        with source.reading(f"trace {trace}" if trace else pieces[0].place):
            if (found := _Trace(pieces)).models:
                run = found.run()
                if not all(any(message["content"] for message in chat.request["messages"]) for chat in run.chats):
                    source.note(_NO_INPUT)
                yield run
            else:
                idle += 1
    if traces == idle and not source.errors:
        raise ValueError(
            "it holds no model call: no span is a generation, or has GenAI or OpenInference attributes of one"
        )
    if idle:
        source.note(f"{idle} of {traces} traces hold no model call, and were passed over")


class _Trace:
    def __init__(self, pieces: list[Span]) -> None:
        self._spans: dict[str, Span] = {}
        for piece in pieces:
            self._spans[piece.id] = _joined(self._spans[piece.id], piece) if piece.id in self._spans else piece
        self._kinds = {span.id: kind_of(span) for span in self._spans.values()}
        in_order = sorted(self._spans.values(), key=lambda span: span.start)
        self.models = [span for span in in_order if self._kinds[span.id] == "model"]
        self._tools = [span for span in in_order if self._kinds[span.id] == "tool" and not self._around(span, "tool")]

    def _around(self, span: Span, kind: str) -> set[str]:
        """The spans of `kind` that enclose this one. One of the other kind hides those beyond it."""
        seen, found = {span.id}, set()
        while (parent := self._spans.get(span.parent)) and parent.id not in seen:
            if self._kinds[parent.id] == kind:
                found.add(parent.id)
            elif self._kinds[parent.id]:
                break
            seen.add(parent.id)
            span = parent
        return found

    def run(self) -> Run:
        """Layers of instrumentation each give one call a span. The innermost that has the reply stands for it."""
        read = {}
        for span in self.models:
            try:
                read[span.id] = read_model(span)
            except WRONG_SHAPE as error:
                raise ValueError(f"span {span.id} ({span.name}): {cause_of(error)}") from None
        around = {span.id: self._around(span, "model") for span in self.models}
        answered = {name for name, (_, reply) in read.items() if reply}
        wrappers = {outer for name in answered for outer in around[name]}
        enclosing = {outer for outers in around.values() for outer in outers}
        log, blank = CallLog(), 0
        starts: list[float] = []
        for span in (span for span in self.models if span.id not in wrappers):
            (chat, reply), failure = read[span.id], error_of(span)
            if reply and failure is None:
                log.add(chat, model_call(chat, reply))
                starts.append(span.start)
            elif failure is not None and not (around[span.id] & answered) - wrappers:
                log.fail(chat, f"the call to {chat.model or span.name} failed: {failure or 'no reason is given'}")
            elif not (span.id in enclosing or (around[span.id] & answered) - wrappers):
                blank += 1
        run = log.run()
        if not (starts or run.failure):
            raise ValueError(_CUT if any(map(has_cut_output, self.models)) else _NO_CONTENT)
        if blank and not run.failure:
            run = replace(
                run, failure=f"{blank} of its model calls were exported without a whole reply, so it may lack commits"
            )
        if (lost := sum(span.broken for span in self._spans.values())) and not run.failure:
            run = replace(run, failure=f"{lost} of its spans could not be imported, so it may lack commits")
        return _with_tools(run, starts, [(span.start, read_tool(span)) for span in self._tools])


def _joined(old: Span, new: Span) -> Span:
    main = old if old.name else new
    events = old.events if old.events == new.events else old.events + new.events
    return replace(main, attributes=old.attributes | new.attributes, events=events)


def _with_tools(run: Run, starts: list[float], uses: list[tuple[float, ToolUse]]) -> Run:
    """Tools' own spans give the results that no later request holds, and say which calls failed."""
    proposals = {(i, j): call for i, chat in enumerate(run.chats) for j, call in enumerate(chat.tool_calls)}
    names = {call.name for call in proposals.values()}
    known = {(result.call, result.position) for result in run.of(ToolResult)}
    used: dict[tuple[int, int], ToolUse] = {}
    after: dict[int, list[Event]] = {}
    for start, use in uses:
        fitting = [(_fit(call, use), place) for place, call in proposals.items() if place not in used]
        fit, place = min(fitting, default=(3, (0, 0)))
        result = ToolResult(
            name=use.name, content=use.result or "", is_error=use.failed, call=place[0], position=place[1]
        )
        if fit < 3:
            used[place] = use
            if place not in known and use.result is not None:
                after.setdefault(place[0], []).append(replace(result, name=proposals[place].name))
        elif use.name not in names and not is_look_up(use.name, Contract()):
            after.setdefault(max(sum(each <= start for each in starts) - 1, 0), []).append(_unproposed(use, result))
    events: list[Event] = []
    calls = 0
    for event in run.events:
        if isinstance(event, ToolResult) and (use_of := used.get((event.call, event.position))) and use_of.failed:
            event = replace(event, is_error=True)
        events.append(event)
        if isinstance(event, ModelCall):
            events += after.get(calls, ())
            calls += 1
    return replace(run, events=tuple(events))


def _fit(call: ToolCall, use: ToolUse) -> int:
    """From 0, surely the same call, to 3, another."""
    if call.id and call.id == use.id:
        return 0
    if call.name != use.name:
        return 3
    return 1 if use.arguments in (call.arguments, {"input": call.arguments}) else 2


def _unproposed(use: ToolUse, result: ToolResult) -> Event:
    """An agent that parses its actions out of the model's text shows them only in the tools' spans."""
    fields = tool_fields(ToolCall(use.name, use.arguments))
    if is_rejected(result, Contract()):
        return Reject(name=use.name, fields=fields, reason=result.content)
    return Commit(name=use.name, fields=fields)
