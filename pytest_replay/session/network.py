"""The suite's settings for traffic."""

import fnmatch
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from pytest_replay.upstream.live.budget import Meter
from pytest_replay.upstream.wire import Request


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return host.lower().rstrip(".").rpartition(".")[2] in ("", "localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Network:
    passthrough: Sequence[str] = ()
    match_headers: Sequence[str] = ()
    keep_headers: Sequence[str] = ()
    api_base: str | None = None
    drop_params: Sequence[str] = ()
    meter: Meter = field(default_factory=Meter)

    def passes(self, host: str, port: object) -> bool:
        forms = (host.lower(), f"{host.lower()}:{port}")
        return any(fnmatch.fnmatchcase(form, entry.lower()) for entry in self.passthrough for form in forms)

    def passes_url(self, url: str) -> bool:
        """For a stored URL, which has lost a loopback address's port."""
        host = urlsplit(url).hostname or ""
        is_local = host == "localhost" and any(map(is_loopback, (e.rpartition(":")[0] or e for e in self.passthrough)))
        return is_local or self.passes(host, urlsplit(url).port)

    def matched_headers(self, request: Request) -> dict[str, str]:
        return {name: request.headers[name] for name in map(str.lower, self.match_headers) if name in request.headers}
