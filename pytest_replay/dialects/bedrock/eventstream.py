"""AWS's binary event stream. A frame is two lengths, their CRC, headers, a payload and a last CRC."""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator

from pytest_replay.dialects.neutral import BadReply
from pytest_replay.dialects.replies import JSON_TYPE, CutShort
from pytest_replay.formats.values import Json, parse

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE = struct.Struct(">III")
_CRC_SIZE = 4
_BYTES, _STRING = 6, 7
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # booleans, integers, a time, a UUID


def is_stream(content: bytes) -> bool:
    """A frame starts with its length, whose first byte is below any that JSON can start with."""
    return content[:1] in (b"\x00", b"\x01")


def read(content: bytes) -> Iterator[tuple[str, Json]]:
    """Each event's type and JSON. Raises `BadReply` at a damaged frame, or one that reports an error."""
    for headers, payload in _frames(content):
        if headers.get(":message-type", "event") != "event":
            name = headers.get(":exception-type") or headers.get(":error-code")
            detail = headers.get(":error-message") or payload.decode("utf-8", "replace")
            raise BadReply(f"the reply holds an error: {name}: {detail}")
        yield headers.get(":event-type", ""), parse(payload) if payload else {}


def _frames(content: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    start = 0
    while start < len(content):
        if len(content) - start < _PRELUDE.size:
            raise CutShort
        size, headers_size, crc = _PRELUDE.unpack_from(content, start)
        payload_start = _PRELUDE.size + headers_size
        if crc != zlib.crc32(content[start : start + 8]) or size < payload_start + _CRC_SIZE:
            raise BadReply("an event of the stream has damaged lengths")
        frame = content[start : start + size]
        if len(frame) < size:
            raise CutShort
        if frame[-_CRC_SIZE:] != _crc(frame[:-_CRC_SIZE]):
            raise BadReply("an event of the stream fails its checksum")
        yield _headers(frame[_PRELUDE.size : payload_start]), frame[payload_start:-_CRC_SIZE]
        start += size


def _headers(block: bytes) -> dict[str, str]:
    """The headers whose values are strings."""
    headers, at = {}, 0
    while at < len(block):
        name_end = at + 1 + block[at]
        name, kind, at = block[at + 1 : name_end].decode(), block[name_end], name_end + 1
        if kind in (_BYTES, _STRING):
            size, at = int.from_bytes(block[at : at + 2]), at + 2
        else:
            size = _FIXED_SIZES[kind]
        if kind == _STRING:
            headers[name] = block[at : at + size].decode()
        at += size
    if at > len(block):
        raise BadReply("an event of the stream has damaged headers")
    return headers


def write(events: Iterable[tuple[str, Json]]) -> bytes:
    return b"".join(_frame(kind, json.dumps(event).encode()) for kind, event in events)


def _frame(kind: str, payload: bytes) -> bytes:
    named = {":event-type": kind, ":content-type": JSON_TYPE, ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value)) + value.encode()
        for name, value in named.items()
    )
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CRC_SIZE, len(headers))
    frame = lengths + _crc(lengths) + headers + payload
    return frame + _crc(frame)


def _crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CRC_SIZE)
