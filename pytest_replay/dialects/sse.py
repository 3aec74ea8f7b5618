"""Server-sent events."""

import json
import re
from collections.abc import Iterable, Iterator

from pytest_replay.formats.values import Json, parse

CONTENT_TYPE = "text/event-stream"
_LINE_END = re.compile(r"\r\n|\r|\n")
_FIRST_FIELD = re.compile(rb"(\xef\xbb\xbf)?\s*(data|event|id|retry)?:")


def is_stream(content: bytes) -> bool:
    return _FIRST_FIELD.match(content) is not None


def read(content: bytes) -> Iterator[str]:
    """The data of each event. Whether the stream is whole is for its dialect to say.

    Raises ValueError unless the content is UTF-8.
    """
    data: list[str] = []
    for line in [*_LINE_END.split(content.decode("utf-8-sig")), ""]:
        if line.startswith("data:"):
            data.append(line[5:].removeprefix(" "))
        elif not line:
            if any(data):
                yield "\n".join(data)
            data = []


def read_json(content: bytes) -> Iterator[Json]:
    """Each event's JSON, without the `[DONE]` that gateways add to streams of any dialect."""
    return (parse(data) for data in read(content) if data.strip() != "[DONE]")


def write(events: Iterable[Json], *, named: bool = False) -> bytes:
    """With `named`, each event is named after its `type`."""
    return "".join(
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events
    ).encode()
