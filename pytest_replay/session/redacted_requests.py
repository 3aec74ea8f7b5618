"""Warns where two requests differ only in a secret, so that a replay may give one of them the other's reply.

A cassette holds nothing that is derived from a secret, since even a digest would let a weak one be guessed. So two
requests that differ only in a secret look alike, and all that is stored is that they differed.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from pytest_replay.cassette.effects import http_fields, request_line
from pytest_replay.cassette.events import Doubt, Exchange
from pytest_replay.cassette.redaction.scrubber import MARK
from pytest_replay.formats.values import canonical
from pytest_replay.session.recorder import Recorder, credentials_in
from pytest_replay.upstream.playback.recorded_run import Playback
from pytest_replay.upstream.wire import Request

IN_ORDER = "differ only in a secret, which no cassette holds, so a replay answers them in the recorded order"
IN_REPLY = f"holds {MARK} where the real one had a secret, and the application is given that"


class RedactedRequests:
    """For HTTP requests that are not model calls."""

    def __init__(self, recorder: Recorder, playbacks: Sequence[Playback], *, is_live: bool) -> None:
        self._recorder, self._playbacks, self._is_live = recorder, playbacks, is_live
        self._secrets: dict[str, dict[Hashable, int]] = defaultdict(dict)  # by form: the number of each set met
        self._said: set[str] = set()
        self._replayed_hosts: set[str] = set()

    def scrubbed(self, exchange: Exchange, request: Request) -> Exchange:
        """`exchange` without its secrets, and with a number that tells it from requests that differed only in them."""
        recorder = self._recorder
        with recorder.lock:
            clean = recorder.scrubbed(exchange)
            if not self._is_live and recorder.take_for_secrets(self._playbacks[0].unknown_secrets(clean)):
                clean = recorder.scrubbed(exchange)
            form = self._form(clean)
            secrets = (
                (*credentials_in(request), self._form(exchange)) if MARK in form else tuple(credentials_in(request))
            )
            met = self._secrets[form]
            if secrets not in met:
                met[secrets] = max(met.values(), default=0) + 1 if secrets else 0
            if len(met) > 1 or form in self._alike_in_golden:
                self._note_first(
                    IN_ORDER,
                    f"requests for {clean.method} {clean.url} {IN_ORDER}, whoever asks. To tell them apart, send a "
                    f"header that names the user, and list it in replay_match_headers",
                )
            return replace(clean, secrets=met[secrets])

    def answered(self, exchange: Exchange) -> None:
        """For each request that gets a stored reply."""
        self._replayed_hosts.add(urlsplit(exchange.url).netloc)
        if exchange.secrets and self._is_live:
            self._recorder.note(
                f"requests to {urlsplit(exchange.url).netloc} got the golden's replies, though whether they carry "
                f"the golden's credentials cannot be checked"
            )
        if MARK in canonical([exchange.response.body.value, exchange.response.headers]):
            self._note_first(IN_REPLY, f"the replayed reply to {exchange.method} {exchange.url} {IN_REPLY}")

    def sent(self, exchange: Exchange, request: Request) -> None:
        """For each request that is really sent. A sign-in that was replayed gave it no real token, and no cookie."""
        if not self._replayed_hosts:
            return
        has_mark = MARK in unquote(f"{request.url} {request.headers} {request.content[:65536]!r}")
        if has_mark or (exchange.response.status == 401 and urlsplit(exchange.url).netloc in self._replayed_hosts):
            how = f"with {MARK} for a credential" if has_mark else "without the sign-in that was replayed"
            self._recorder.doubt(
                Doubt(
                    f"{request_line(exchange)} is new, and was sent {how}, so its reply (status "
                    f"{exchange.response.status}) is not what the agent would get. Sign in from a fixture wider than "
                    f"a function, with that request under reads=. Or if that server is safe to write to, "
                    f"put in the ini file: replay_passthrough = {request.host}"
                )
            )

    def _note_first(self, kind: str, text: str) -> None:
        """One URL is evidence enough, and a run may have thousands."""
        if kind not in self._said:
            self._said.add(kind)
            self._recorder.note(text)

    def _form(self, exchange: Exchange) -> str:
        return self._recorder.sightings.patterns.masked(canonical([http_fields(exchange), exchange.headers]))

    @functools.cached_property
    def _alike_in_golden(self) -> set[str]:
        found = set()
        for playback in self._playbacks:
            first: dict[str, int] = {}
            for exchange in playback.run.of(Exchange):
                form = self._form(exchange)
                if first.setdefault(form, exchange.secrets) != exchange.secrets:
                    found.add(form)
        return found
