"""Tells a model's reply from a failure, and keeps a run's failures until they are retried or the run ends."""

import re
from collections import defaultdict

from pytest_replay.dialects.base import Dialect
from pytest_replay.dialects.neutral import BadReply, Reply
from pytest_replay.dialects.replies import CutShort
from pytest_replay.formats.limits import OverLimit
from pytest_replay.formats.values import parse
from pytest_replay.session.recorder import Problem, Recorder
from pytest_replay.session.taps import Ending
from pytest_replay.upstream.wire import Request, error_text

_LATER_AWS_ATTEMPT = re.compile(r"attempt=(?!1\b)")


class Failures:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._standing: dict[tuple[str, bytes], list[str]] = defaultdict(list)
        self._retried: list[str] = []

    def add(self, request: Request, message: str) -> None:
        with self._recorder.lock:
            self._standing[request.url, request.content].append(message)

    def add_redirect(self, message: str) -> None:
        """A client that follows it makes a call of its own."""
        self._retried.append(message)

    def retry(self, request: Request) -> bool:
        """Whether this request has just failed. That failure then no longer voids the run by itself."""
        messages = self._standing.get((request.url, request.content)) if self._standing else None
        if not messages:
            return False
        message = messages.pop()
        if not _is_sdk_retry(request):  # so the application may have seen the failure, and acted on it
            self._retried.append(message)
        return True

    def report(self) -> None:
        with self._recorder.lock:
            for messages in self._standing.values():
                for message in messages:
                    self._recorder.report(Problem("error", message))
            for message in self._retried:
                self._recorder.report(Problem("retried", message))


def _is_sdk_retry(request: Request) -> bool:
    """The OpenAI, Anthropic and AWS clients number their attempts."""
    if request.headers.get("x-stainless-retry-count", "0") != "0":
        return True
    return _LATER_AWS_ATTEMPT.search(request.headers.get("amz-sdk-request", "")) is not None


def whole_reply(ending: Ending, dialect: Dialect) -> Reply:
    """Raises BadReply, in words that follow the model's name, unless the application was given a whole reply."""
    answer = ending.answer
    if not answer.status:
        raise BadReply(f"gave no reply: {ending.cause}")
    if answer.status >= 300:
        raise BadReply(f"answered {answer.status}: {answer.headers.get('location') or error_text(answer.content)}")
    if isinstance(ending.error, Exception):
        raise BadReply(f"gave no whole reply: the connection failed on the way ({ending.cause})")
    why = ending.cause or ("the application stopped reading" if ending.abandoned else "the provider cut it")
    if not answer.content:
        raise BadReply(f"gave no whole reply: it is empty ({why})")
    try:
        return dialect.read_reply(answer.content)
    except CutShort as error:
        raise BadReply(f"gave no whole reply: {error} ({why})") from None
    except BadReply as error:
        raise BadReply(f"gave no whole reply: {error}") from None


def too_deep(reply: Reply) -> str | None:
    """Arguments past the limit are read as text, where no tolerance or rule would find their fields."""
    for call in reply.tool_calls:
        try:
            if isinstance(call.arguments, str):
                parse(call.arguments)
        except OverLimit as error:
            return f"called {call.name} with arguments that are refused: {error}"
        except ValueError:
            continue  # broken JSON is the model's own behaviour, and is compared
    return None
