"""Signs an AWS request again after a swap has changed it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pytest_replay.intercept.http.adapter import sized
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.upstream.wire import Request, header_dict

_CREDENTIAL = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/\d+/([^/]+)/([^/]+)/.*SignedHeaders=([^,]+)")
_credentials: dict[str, Any] = {}


def patches(auth: Any) -> Iterator[Patch]:
    yield wrap(auth.SigV4Auth, "add_auth", _remember)


def _remember(original: Callable[..., Any], signer: Any, request: Any) -> Any:
    if not signer.credentials and RUNS.active:
        from pytest_replay.intercept.effects.cloud_credentials import aws_placeholder  # which no child needs

        signer.credentials = aws_placeholder()
    if signer.credentials is not None:
        _credentials[signer.credentials.access_key] = signer.credentials
    return original(signer, request)


def signed_again(request: Request) -> Request:
    """The request, ready to send: with its new length and, if it had one, a new signature."""
    headers = sized(request.headers, request.content)
    signed = _CREDENTIAL.match(headers.get("authorization", ""))
    if signed and signed[1] in _credentials:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        covered = {name: headers[name] for name in signed[4].split(";") if name in headers}
        new = AWSRequest(request.method, request.url, covered, request.content)
        SigV4Auth(_credentials[signed[1]], signed[3], signed[2]).add_auth(new)
        headers |= header_dict(new.headers.items())
    return replace(request, headers=headers)
