"""HTTP content: undoing its encoding, and reading a request's body into fields."""

import email.parser
import email.policy
import hashlib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import parse_qsl

from pytest_replay.formats import limits
from pytest_replay.formats.compression import decompressed
from pytest_replay.formats.values import MAX_DEPTH, Json, parse

_NESTED_KEY = re.compile(r"([^\[\]]+)((?:\[[^\[\]]*\])+)")


def decoded(content: bytes, headers: Mapping[str, str], *, may_be_cut: bool = False) -> bytes:
    return decompressed(content, headers.get("content-encoding", ""), most=limits.BODY.most, may_be_cut=may_be_cut)


def fields_of(content: bytes, content_type: str) -> Json:
    """Raises OverLimit for a body that is too large or too deep."""
    limits.BODY.check(len(content))
    if not content:
        return None
    if content_type.lower().startswith("multipart/"):
        return _multipart(content, content_type)
    # urllib labels every body a form, so the content decides first.
    if "json" in content_type or content.lstrip()[:1] in (b"{", b"["):
        try:
            return parse(content)
        except limits.OverLimit:
            raise
        except ValueError:
            pass
    if "x-www-form-urlencoded" in content_type and b"=" in content:
        with suppress(ValueError):
            return nested(parse_qsl(content.decode(), keep_blank_values=True, errors="strict"))
    return text_or_digest(content)


def text_or_digest(content: bytes) -> Json:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def _multipart(content: bytes, content_type: str) -> Json:
    """Parses the body into its parts, as the raw bytes hold a random boundary."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + content)
    pairs = []
    for part in message.iter_parts():
        payload = part.get_payload(decode=True)
        value = text_or_digest(payload if isinstance(payload, bytes) else part.as_bytes())
        filename = part.get_filename()
        name = str(part.get_param("name", "part", header="content-disposition"))
        pairs.append((name, {"filename": filename, "content": value} if filename else value))
    return nested(pairs) if pairs else text_or_digest(content)


def nested(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    """`items[0][price]=5` becomes `{"items": [{"price": "5"}]}`, and a repeated key a list."""
    root = _Branch()
    for name, value in pairs:
        match = _NESTED_KEY.fullmatch(name)
        steps = [match[1], *match[2][1:-1].split("][")] if match and name.count("[") < MAX_DEPTH else [name]
        branch = root
        for step in steps:
            branch = branch.children.setdefault(step or str(len(branch.children)), _Branch())
        branch.values.append(value)
    return {name: child.value() for name, child in root.children.items()}


class _Branch:
    def __init__(self) -> None:
        self.children: dict[str, _Branch] = {}
        self.values: list[Json] = []

    def value(self) -> Json:
        own = self.values[0] if len(self.values) == 1 else self.values
        if not self.children:
            return own
        members = {name: child.value() for name, child in self.children.items()}
        if self.values:  # both a=1 and a[b]=2
            return {"": own, **members}
        indexes = [str(index) for index in range(len(members))]
        return [members[index] for index in indexes] if members.keys() == set(indexes) else members
