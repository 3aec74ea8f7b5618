"""smtplib, at the protocol, so that every way of sending is seen, on old connections too."""

from __future__ import annotations

import email
import email.policy
import re
import smtplib
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pytest_replay.formats.http_bodies import text_or_digest
from pytest_replay.formats.values import Json
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS, late_refusal
from pytest_replay.session.scope import sending

if TYPE_CHECKING:
    from pytest_replay.session.session import Session

_ADDRESS = re.compile(r"<(.*?)>")
_FEATURES = b"localhost\nAUTH PLAIN LOGIN\nSTARTTLS\nSMTPUTF8\n8BITMIME"
_REPLIES = {
    "EHLO": (250, _FEATURES),
    "LHLO": (250, _FEATURES),
    "AUTH": (235, b"OK"),
    "DATA": (354, b"Go on"),
    "QUIT": (221, b"Bye"),
}


def patches(_: Any) -> Iterator[Patch]:
    plain: Any = smtplib.LMTP.__base__  # a fixture may have put mocks under the two usual names
    for cls in (plain, *(each for each in plain.__subclasses__() if each.__qualname__ == "SMTP_SSL")):
        yield wrap(cls, "_get_socket", _get_socket)
    yield wrap(plain, "starttls", _starttls)
    yield wrap(plain, "send", _send)
    yield wrap(plain, "getreply", _getreply)


class _NoSocket:
    """Stands for a connection that was never made. Used after its run, it reads as one that was dropped."""

    def sendall(self, data: bytes) -> None:
        raise OSError("this connection was opened in a replayed test")

    def close(self) -> None: ...


class _Conversation:
    """What the client has said on one connection, and the replies that we owe it."""

    def __init__(self) -> None:
        self.port: int | None = None
        self.replies: deque[tuple[int, bytes]] = deque()
        self.in_data = False
        self.data = b""
        self.last = ""
        self.sender = ""
        self.recipients: list[str] = []


def _conversation(client: Any) -> _Conversation:
    conversation: _Conversation = vars(client).setdefault("_pytest_replay", _Conversation())
    return conversation


def _session(client: Any, host: str | None = None) -> Session | None:
    """The run whose business this connection is."""
    session = RUNS.current()
    if session is None or session.setup.network.passes(host or client._host, _conversation(client).port):
        return None
    if late := late_refusal("an email"):
        raise smtplib.SMTPServerDisconnected(late)
    return session


def _get_socket(original: Callable[..., Any], client: Any, host: str, port: int, timeout: Any) -> Any:
    _conversation(client).port = port
    client._host = client._host or host
    session = _session(client, host)
    if session and session.setup.holds_back_writes:
        _conversation(client).replies.append((220, b"localhost"))
        return _NoSocket()
    if RUNS.current() is None:
        return original(client, host, port, timeout)
    with sending():
        return original(client, host, port, timeout)


def _starttls(original: Callable[..., Any], client: Any, *args: Any, **kwargs: Any) -> Any:
    session = _session(client)
    return (220, b"Ready") if session and session.setup.holds_back_writes else original(client, *args, **kwargs)


def _send(original: Callable[..., Any], client: Any, data: str | bytes) -> None:
    session, talk = _session(client), _conversation(client)
    if session is None or not session.setup.holds_back_writes or not client.sock:
        with sending():
            original(client, data)
    if session is None:
        return
    raw = data.encode(client.command_encoding) if isinstance(data, str) else data
    if talk.in_data:
        talk.data += raw
        if not talk.data.endswith(b"\r\n.\r\n"):
            return
    talk.last = "." if talk.in_data else raw.decode(errors="replace")
    if session.setup.holds_back_writes:
        verb = talk.last[:4].upper()
        about = _about(talk, talk.last)
        refusal = about and session.effects.recorded_refusal("email", about, "5")
        talk.replies.append((int(refusal[:3]), refusal[4:].encode()) if refusal else _REPLIES.get(verb, (250, b"OK")))


def _getreply(original: Callable[..., Any], client: Any) -> tuple[int, bytes]:
    talk = _conversation(client)
    code, text = talk.replies.popleft() if talk.replies else original(client)
    said, talk.last = talk.last, ""
    if said and (session := _session(client)):
        refusal = f"{code} {text.decode(errors='replace')}" if code >= 400 else None
        verb = said[:4].upper()
        if (refusal or verb == ".") and (about := _about(talk, said)):
            session.effects.add("email", about, refusal, "email")
        if verb == "MAIL":
            talk.sender, talk.recipients = _address(said), []
        elif verb == "RCPT" and not refusal:
            talk.recipients.append(_address(said))
        talk.in_data, talk.data = verb == "DATA" and not refusal, b""
    return code, text


def _about(talk: _Conversation, said: str) -> dict[str, Json] | None:
    """What the server is being asked to take."""
    if said == ".":
        return _fields(talk)
    verb = said[:4].upper()
    if verb == "MAIL":
        return {"from": _address(said)}
    return {"to": [_address(said)]} if verb == "RCPT" else None


def _address(command: str) -> str:
    found = _ADDRESS.search(command)
    return found[1] if found else command.partition(":")[2].strip()


def _fields(talk: _Conversation) -> dict[str, Json]:
    """`to` is everyone who gets it, Bcc too. `body` is the plain text, or the HTML where there is none."""
    raw = re.sub(rb"(?m)^\.", b"", talk.data.removesuffix(b".\r\n")).replace(b"\r\n", b"\n")
    message = email.message_from_bytes(raw, policy=email.policy.default)
    body = message.get_body(("plain", "html"))
    fields = {
        "from": talk.sender,
        "to": sorted(talk.recipients),
        "subject": str(message["subject"] or ""),
        "body": _text(body).replace("\r\n", "\n").removesuffix("\n") if body else "",
    }
    attachments = [
        {"filename": part.get_filename(), "content": text_or_digest(_payload(part))}
        for part in message.walk()
        if part is not body and (part.get_filename() or part.is_attachment())
    ]
    return fields | ({"attachments": attachments} if attachments else {})


def _payload(part: Any) -> bytes:
    return bytes(part.get_payload(decode=True) or b"")


def _text(part: Any) -> str:
    try:
        return _payload(part).decode(part.get_content_charset("utf-8"), "replace")
    except LookupError:
        return _payload(part).decode("utf-8", "replace")
