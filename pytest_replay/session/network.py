"""The suite's settings for traffic."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_replay.upstream.live.budget import Meter
from pytest_replay.upstream.wire import Request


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

    def matched_headers(self, request: Request) -> dict[str, str]:
        return {name: request.headers[name] for name in map(str.lower, self.match_headers) if name in request.headers}
