"""urllib3, and so requests and botocore."""

from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.intercept.http.adapter import absolute_url, content_of, decide, seconds, tapped, target_for
from pytest_replay.intercept.http.aws import signed_again
from pytest_replay.intercept.http.stdlib_responses import answered, relayed
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.upstream.wire import HttpReply, Request, header_dict

_POSITIONAL = (
    "method",
    "url",
    "body",
    "headers",
    "retries",
    "redirect",
    "assert_same_host",
    "timeout",
    "pool_timeout",
)


def patches(urllib3: Any) -> Iterator[Patch]:
    yield wrap(urllib3.HTTPConnectionPool, "urlopen", _urlopen, urllib3)


def _urlopen(urllib3: Any, original: Callable[..., Any], pool: Any, *args: Any, **kwargs: Any) -> Any:
    session = RUNS.current()
    if session is None:
        return original(pool, *args, **kwargs)
    call = dict(zip(_POSITIONAL, args, strict=False)) | kwargs
    method, target = call["method"], call["url"]
    headers = header_dict((pool.headers if call.get("headers") is None else call["headers"]).items())
    content = content_of(call.get("body"))
    url = absolute_url(pool.scheme, pool.host.strip("[]"), pool.port, target)
    timeout = call.get("timeout", pool.timeout)  # a number, or a Timeout
    action = decide(session, Request(method, url, headers, content, seconds(getattr(timeout, "_read", timeout))))
    if isinstance(action, HttpReply):
        if not action.status:
            raise _failure(urllib3.exceptions, action, pool, target)
        return _wrapped(urllib3, answered(action, method), call)
    outgoing = call | {"body": None if call.get("body") is None else content}
    if action.changed:
        new = signed_again(action.changed)
        outgoing |= {
            "url": target_for(new.url, target),
            "headers": new.headers,
            "body": new.content,
            "chunked": False,
        }
    with tapped(action.tap):
        if action.tap is None:
            return original(pool, **outgoing)
        real = original(pool, **outgoing | {"preload_content": False, "decode_content": False, "release_conn": False})

        def close() -> None:
            real.close()
            real.release_conn()

        # Without read1 (urllib3 before 2.2), only a chunked reply passes through as it arrives.
        read = getattr(real, "read1", None)
        chunks = iter(lambda: read(65536), b"") if read else real.stream(65536)
        response = relayed(real.status, real.headers.iteritems(), chunks, close, action.tap, method)
        return _wrapped(urllib3, response, call, real.retries)


def _failure(errors: Any, answer: HttpReply, pool: Any, target: str) -> Any:
    text = answer.content.decode()
    if answer.failed_with("ProtocolError"):
        return errors.ProtocolError(text)
    if answer.failed_with("ReadTimeoutError"):
        return errors.ReadTimeoutError(pool, target, text)
    causes = ("ConnectTimeoutError", "SSLError", "ResponseError")
    cause = next((getattr(errors, name)(text) for name in causes if name in text), None)
    return errors.MaxRetryError(pool, target, cause or errors.NewConnectionError(pool, text))


def _wrapped(urllib3: Any, response: Any, call: dict[str, Any], retries: Any = None) -> Any:
    return urllib3.HTTPResponse(
        body=response,
        headers=urllib3.response.HTTPHeaderDict(response.getheaders()),
        status=response.status,
        version=response.version,
        reason=response.reason,
        preload_content=call.get("preload_content", True),
        decode_content=call.get("decode_content", True),
        original_response=response,
        retries=retries,
        request_method=call["method"],
        request_url=call["url"],
    )
