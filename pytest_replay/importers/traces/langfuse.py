"""Langfuse: a trace downloaded from its page, answers of its API, and exports of observations."""

from collections.abc import Iterator

from pytest_replay.cassette.events import Run
from pytest_replay.formats.values import Json
from pytest_replay.importers.base import Importer
from pytest_replay.importers.loose import as_list, first, moment, parsed
from pytest_replay.importers.source import Source, numbered
from pytest_replay.importers.traces import spans
from pytest_replay.importers.traces.spans import Span
from pytest_replay.importers.traces.trace_run import runs_of

# The API spells fields in camel case, and exports to storage in snake case.
_FIELDS = {
    spans.TYPE: ("type",),
    spans.INPUT: ("input",),
    spans.OUTPUT: ("output",),
    spans.MODEL: ("model", "providedModelName", "provided_model_name"),
    spans.PARAMETERS: ("modelParameters", "model_parameters"),
    spans.USAGE: ("usageDetails", "usage_details", "usage"),
}


class Langfuse(Importer):
    name = "Langfuse export"

    def matches(self, source: Source) -> bool:
        return any(_observations(record) or _is_bare_trace(record) for record in source.sample)

    def read(self, source: Source) -> Iterator[Run]:
        if not any(map(_observations, source.sample)):
            raise ValueError("it lists traces without their observations, which hold the model calls; export those")
        return runs_of(source, self._spans(source))

    def _spans(self, source: Source) -> Iterator[Span]:
        for within, record in source.records():
            found = _observations(record)
            match record.get("meta"):
                case {"totalPages": int(pages)} if pages > 1:
                    source.note(f"the API's answer has {pages} pages; a trace that spans two needs both in one file")
            if not (found or _is_bare_trace(record)):
                source._report(within, "it is not an observation")
            for place, raw in numbered("observation", found, within):
                trace = first(raw, "traceId", "trace_id") if isinstance(raw, dict) else None
                span = Span(place, str(trace), place, broken=True)
                with source.reading(place):
                    span = _span(place, raw)
                yield span


def _is_observation(record: Json) -> bool:
    keys = record.keys() if isinstance(record, dict) else set()
    return {"id", "type"} <= keys and bool(keys & {"traceId", "trace_id"}) and bool(keys & {"startTime", "start_time"})


def _is_bare_trace(record: Json) -> bool:
    if isinstance(record, dict) and not record.keys() & {"bookmarked", "htmlPath"}:
        return any(map(_is_bare_trace, as_list(first(record, "trace", "data"))[:1]))
    return isinstance(record, dict)


def _observations(record: Json) -> list[Json]:
    """A downloaded trace lists them twice, and only the outer list has their content."""
    if _is_observation(record):
        return [record]
    inner = as_list(first(record, "observations", "trace", "data")) if isinstance(record, dict) else []
    return inner if any(map(_is_observation, inner)) else [each for item in inner for each in _observations(item)]


def _span(place: str, raw: dict[str, Json]) -> Span:
    metadata = parsed(raw.get("metadata"))
    metadata = metadata if isinstance(metadata, dict) else {}
    attributes = parsed(metadata.get("attributes"))
    own = {name: first(raw, *keys) for name, keys in _FIELDS.items()} | {spans.TOOLS: metadata.get("tools")}
    failed = raw.get("level") == "ERROR"
    return Span(
        place=place,
        trace=str(first(raw, "traceId", "trace_id")),
        id=str(raw["id"]),
        parent=str(first(raw, "parentObservationId", "parent_observation_id") or ""),
        name=str(raw.get("name") or ""),
        start=moment(first(raw, "startTime", "start_time")),
        attributes=(attributes if isinstance(attributes, dict) else {}) | {k: v for k, v in own.items() if v},
        error=str(first(raw, "statusMessage", "status_message") or "") if failed else None,
    )
