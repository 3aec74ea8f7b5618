"""Other projects' recordings of real provider traffic, which are kept outside the repository."""

import base64
import functools
import gzip
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "cassettes"


@dataclass(frozen=True)
class Interaction:
    method: str
    url: str
    request: bytes
    status: int
    content: bytes


def names():
    """Each file's name, or one None where the data is absent, so that its absence is reported."""
    return sorted(_expected()) if FOLDER.is_dir() else [None]


def require():
    if not FOLDER.is_dir():
        stop = pytest.fail if "REPLAY_REQUIRE_DATA" in os.environ else pytest.skip
        stop(f"the recordings of real providers are not at {FOLDER}")


def expected(name):
    return _expected()[name]["tool_calls"]


@functools.cache
def _expected():
    return json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    """Reads the Python objects that some recorders dump as plain data, without building them."""


def _plain(loader, tag, node):
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    return loader.construct_scalar(node)


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _plain)


@functools.cache
def load(name):
    data = yaml.load(_unzipped((FOLDER / name).read_bytes()), _Loader)
    if "interactions" in data:
        pairs = [(item["request"], item["response"]) for item in data["interactions"]]
    else:
        pairs = zip(data["requests"], data["responses"], strict=True)
    return [
        Interaction(request["method"], request["uri"], _content(request), _status(reply), _content(reply))
        for request, reply in pairs
    ]


def _status(reply):
    status = reply.get("status", reply.get("status_code"))
    return status["code"] if isinstance(status, dict) else status


def _content(side):
    if "parsed_body" in side:
        return json.dumps(side["parsed_body"]).encode()
    match side.get("body", side.get("content")):
        case {"type": "json", "content": value}:
            return json.dumps(value).encode()
        case {"type": "binary", "content": str(text)}:
            return _unzipped(base64.b64decode(text))
        case {"string": body} | {"content": body} | body:
            if isinstance(body, dict):
                return json.dumps(body).encode()
            return _unzipped(body.encode() if isinstance(body, str) else body or b"")


def _unzipped(content):
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
