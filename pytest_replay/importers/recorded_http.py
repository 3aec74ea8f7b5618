"""Recordings of HTTP: the cassettes of VCR.py and cassetter, and HAR. A file is one run."""

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode

from pytest_replay.cassette.events import ModelCall, Run
from pytest_replay.formats.unpack import Bodies
from pytest_replay.formats.values import Json
from pytest_replay.importers.base import Importer
from pytest_replay.importers.calls import incomplete
from pytest_replay.importers.loose import as_list, first, moment
from pytest_replay.importers.source import WRONG_SHAPE, Source, numbered
from pytest_replay.importers.traffic import Traffic
from pytest_replay.upstream.playback import vcr_matching
from pytest_replay.upstream.wire import HttpReply, Request, header_dict

_HEX = re.compile(r"(?:[0-9a-f]{2})*")
# A browser's archive holds the whole page.
_PAGE_ASSETS = ("image/", "font/", "audio/", "video/", "text/css", "javascript")
_Recorded = tuple[Request, HttpReply]  # with their bodies as they were saved
Items = Iterable[tuple[str, Json]]


class Vcr(Importer):
    name = vcr_matching.SOURCE

    def matches(self, source: Source) -> bool:
        keys = [record.keys() for record in source.sample[:1]]
        return any(each & {"interactions", "http_interactions"} or each >= {"requests", "responses"} for each in keys)

    def read(self, source: Source) -> Iterator[Run]:
        return _runs(source, _interactions, _interaction)


class Har(Importer):
    name = "HAR"

    def matches(self, source: Source) -> bool:
        return any(isinstance(record.get("log"), dict) and "entries" in record["log"] for record in source.sample)

    def read(self, source: Source) -> Iterator[Run]:
        return _runs(source, _entries, _entry)


def _runs(
    source: Source, find: Callable[[Json, str], Items], read: Callable[[Json], _Recorded | None]
) -> Iterator[Run]:
    bodies = Bodies(source.path)
    for place, record in source.records():
        with source.reading(place):
            yield from _run(source, find(record, place), read, bodies)


def _run(source: Source, items: Items, read: Callable[[Json], _Recorded | None], bodies: Bodies) -> Iterator[Run]:
    traffic, errors = Traffic(source._scrubber, source._is_moving), len(source._errors)
    for place, item in items:
        with source.reading(place):
            if pair := read(item):
                request, answer = pair
                traffic.exchange(
                    replace(request, content=bodies.unpacked(request.content, request.headers)),
                    replace(answer, content=bodies.unpacked(answer.content, answer.headers)),
                )
    for note in traffic.notes:
        source.note(note)
    run, lost = traffic.run(), len(source._errors) - errors
    if lost and not (run.failure or run.of(ModelCall)):
        return
    run = incomplete(run, lost, "requests could not be imported")
    if not (run.events or run.failure):
        raise ValueError("it holds no request")
    if not (run.of(ModelCall) or run.failure):
        source.note("it holds no model call")
    yield replace(run, task=source._label)


def _interactions(record: dict[str, Json], place: str) -> Items:
    if "requests" not in record:
        return numbered("interaction", first(record, "interactions", "http_interactions") or [], place)
    if len(record["requests"]) != len(record["responses"]):
        raise ValueError("its requests and responses differ in number")
    pairs = zip(record["requests"], record["responses"], strict=True)
    return numbered("interaction", [{"request": request, "response": response} for request, response in pairs], place)


def _interaction(item: dict[str, Json]) -> _Recorded:
    request, response = item["request"], item["response"]
    status = response["status"] if "status" in response else response["status_code"]
    asked, answered = _vcr_headers(request), _vcr_headers(response)
    return (
        Request(_method(request), request.get("url") or request["uri"], asked, _vcr_body(request)),
        HttpReply(int(status["code"] if isinstance(status, dict) else status), answered, _vcr_body(response)),
    )


def _method(request: dict[str, Json]) -> str:
    if not re.fullmatch(r"[A-Za-z-]+", str(request["method"] or "")):
        raise ValueError(f"its method is {request['method']!r}, which is not one of HTTP")
    return str(request["method"]).upper()


def _vcr_headers(side: dict[str, Json]) -> dict[str, str]:
    return header_dict((name, each) for name, values in (side.get("headers") or {}).items() for each in as_list(values))


def _vcr_body(side: dict[str, Json]) -> bytes:
    if "parsed_body" in side:
        return _json(side["parsed_body"])
    body = first(side, "body", "content")
    if "body_type" in side:
        body = {"type": side["body_type"].replace("json", "text"), "content": side.get("body_content")}
    match body:
        case {"type": "json", "content": value}:
            return _json(value)
        case {"type": "binary", "content": str(text)}:
            body = bytes.fromhex(text) if _HEX.fullmatch(text) else base64.b64decode(text)
        case {"base64_string": str(text)} if text:
            body = base64.b64decode(text)
        case {"type": "text" | "none"} | {"string": _}:
            body = first(body, "content", "string")
    if isinstance(body, list) and all(isinstance(chunk, str | bytes) for chunk in body):
        body = b"".join(map(_bytes, body))
    return _bytes(body)


def _bytes(body: Json) -> bytes:
    if isinstance(body, str):
        return body.encode("utf-8", "replace")
    if body is None:
        return b""
    return body if isinstance(body, bytes) else _json(body)


def _json(value: Json) -> bytes:
    return json.dumps(value).encode()


def _entries(record: dict[str, Json], place: str) -> Items:
    entries = list(numbered("entry", record["log"]["entries"], place))
    with suppress(*WRONG_SHAPE):  # Polly.JS sorts them by id
        entries = sorted(entries, key=lambda entry: moment(entry[1]["startedDateTime"]))
    return entries


def _entry(entry: dict[str, Json]) -> _Recorded | None:
    request, response = entry["request"], entry["response"]
    content, posted = response.get("content") or {}, request.get("postData") or {}
    is_asset = request["method"] == "GET" and any(kind in str(content.get("mimeType")) for kind in _PAGE_ASSETS)
    if is_asset or not request["url"].startswith("http"):
        return None
    asked, answered = _har_headers(request, posted), _har_headers(response, content)
    form = urlencode([(each["name"], each.get("value", "")) for each in posted.get("params") or ()])
    return (
        Request(_method(request), request["url"], asked, _har_body(posted, asked) or form.encode()),
        HttpReply(max(int(response["status"]), 0), answered, _har_body(content, answered)),
    )


def _har_headers(side: dict[str, Json], body: dict[str, Json]) -> dict[str, str]:
    listed_type = {"content-type": body["mimeType"]} if body.get("mimeType") else {}
    return listed_type | header_dict((each["name"], each["value"]) for each in side.get("headers") or ())


def _har_body(body: dict[str, Json], headers: dict[str, str]) -> bytes:
    text, encoding = body.get("text") or "", headers.get("content-encoding", "")
    is_base64 = body.get("encoding") == "base64"
    if text.startswith('["') and (is_base64 or encoding or body.get("_isBinary")):
        with suppress(ValueError, TypeError):  # Polly.JS keeps a list of chunks, in base64 or hex
            chunks = [base64.b64decode(c, validate=True) if is_base64 else bytes.fromhex(c) for c in json.loads(text)]
            return b"".join(chunks)
    if body.get("_isBinary"):
        return bytes.fromhex(text)
    return base64.b64decode(text) if is_base64 else _bytes(text)
