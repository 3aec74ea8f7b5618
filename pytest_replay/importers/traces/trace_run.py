"""The spans of a trace as one run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pytest_replay.cassette.events import Run
from pytest_replay.dialects.neutral import Chat, Reply
from pytest_replay.formats.spool import grouped
from pytest_replay.importers.calls import CallLog, incomplete, model_call
from pytest_replay.importers.source import WRONG_SHAPE, Source, cause_of
from pytest_replay.importers.traces.span_tree import SpanTree
from pytest_replay.importers.traces.spans import Span, error_of, has_cut_output, read_model_call, read_tool_use
from pytest_replay.importers.traces.tool_spans import with_tools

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
            if (tree := SpanTree(pieces)).of("model"):
                run = _run(tree)
                if not all(any(message["content"] for message in chat.request["messages"]) for chat in run.chats):
                    source.note(_NO_INPUT)
                yield run
            else:
                idle += 1
    if traces == idle and not source._errors:
        raise ValueError(
            "it holds no model call: no span is a generation, or has GenAI or OpenInference attributes of one"
        )
    if idle:
        source.note(f"{idle} of {traces} traces hold no model call, and were passed over")


def _run(tree: SpanTree) -> Run:
    """Nested instrumentations each emit a span for the same call. We use the innermost that has the reply."""
    models = tree.of("model")
    read = {span.id: _read(span) for span in models}
    wrappers, inner = _layers(tree, {name for name, (_, reply) in read.items() if reply})
    enclosing = {tree.outer(span.id) for span in models}
    log, blank = CallLog(), 0
    starts: list[float] = []
    for span in (span for span in models if span.id not in wrappers and span.id not in inner):
        (chat, reply), failure = read[span.id], error_of(span)
        if failure is not None:
            log.fail(chat, _failed(f"the call to {chat.model or span.name}", failure))
        elif reply:
            log.add(chat, model_call(chat, reply))
            starts.append(span.start)
        elif span.id not in enclosing:
            blank += 1
    run = log.run()
    if not (starts or run.failure):
        raise ValueError(_CUT if any(map(has_cut_output, models)) else _NO_CONTENT)
    run = replace(run, failure=run.failure or _root_failure(tree))
    run = incomplete(run, blank, "model calls were exported without a whole reply")
    run = incomplete(run, sum(span.broken for span in tree.roots), "spans could not be imported")
    return with_tools(run, starts, [(s.start, read_tool_use(s)) for s in tree.of("tool") if not tree.outer(s.id)])


def _read(span: Span) -> tuple[Chat, Reply | None]:
    try:
        return read_model_call(span)
    except WRONG_SHAPE as error:
        raise ValueError(f"span {span.id} ({span.name}): {cause_of(error)}") from None


def _layers(tree: SpanTree, answered: set[str]) -> tuple[set[str], set[str]]:
    """The duplicate model spans: those around the span that we use for a call, and those within it."""
    wrappers: set[str] = set()
    for span in reversed(tree.top_down):
        if (span.id in answered or span.id in wrappers) and (outer := tree.outer(span.id)):
            wrappers.add(outer)
    inner: set[str] = set()
    for span in tree.top_down:
        if (outer := tree.outer(span.id)) in inner or (outer in answered and outer not in wrappers):
            inner.add(span.id)
    return wrappers, inner


def _root_failure(tree: SpanTree) -> str | None:
    """The error of a root span that covers the run. A lone call or an orphaned step may have been retried."""
    around_calls = {tree.root_of[span.id] for span in tree.of("model") if tree.root_of[span.id] != span.id}
    for root in tree.roots:
        is_whole_run = root.id in around_calls or not (root.parent or tree.kinds[root.id])
        if is_whole_run and (failure := error_of(root)) is not None:
            return _failed(f"its root span {root.name or root.id}", failure)
    return None


def _failed(what: str, reason: str) -> str:
    return f"{what} failed: {reason or 'no reason is given'}"
