"""Matches requests as a suite did under vcrpy, by vcrpy's own filters and matchers."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from pytest_replay.cassette.events import Exchange, ModelCall, Run
from pytest_replay.contract.entries import without_loopback_port
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json, canonical, parse_object
from pytest_replay.upstream.playback.order import requests_of
from pytest_replay.upstream.playback.request_forms import form_of
from pytest_replay.upstream.wire import Request

SOURCE = "VCR cassette"
EMPTY_REQUEST: dict[str, Json] = {"messages": [], "contents": [], "input": []}  # for one that was filtered past reading
_FILTERS = ("filter_query_parameters", "filter_post_data_parameters")
_DATA = ("match_on", "allow_playback_repeats", "filter_nested_post_data_parameters", *_FILTERS)
_FUNCTIONS = ("before_record", "before_record_request")
_ADDRESS = ("method", "scheme", "host", "port", "path", "query", "uri", "url")


@dataclass(frozen=True)
class OldSuite:
    """What is left of it: its `vcr_config`, and a function that registers its own matchers."""

    config: Mapping[str, Any]
    configure: Callable[[Any], object]


def cassette_name(test: str) -> str:
    """As pytest-recording spells it."""
    return re.sub(r"""[<>?%*:|"'/\\]""", "-", test)


def stored_settings(config: Mapping[str, Any]) -> dict[str, Json]:
    """A filter's replacement may be a function or a secret, so only its name is kept."""
    data = {name: config[name] for name in _DATA if config.get(name)}
    data |= {
        name: [each if isinstance(each, str) else each[0] for each in data[name]] for name in _FILTERS if name in data
    }
    data |= {"match_on": list(data["match_on"])} if "match_on" in data else {}
    return data | ({"has_functions": True} if any(map(config.get, _FUNCTIONS)) else {})


def vcr_request(event: ModelCall | Exchange) -> Any:
    from vcr.request import Request

    if isinstance(event, ModelCall):
        method, url, body = "POST", event.url, event.request
    else:
        query = urlencode(event.query, doseq=True)
        method, url, body = event.method, f"{event.url}?{query}" if query else event.url, event.body
    if body is None or isinstance(body, str):
        return Request(method, url, body, dict(event.headers))
    return Request(method, url, canonical(body), {**event.headers, "Content-Type": "application/json"})


class VcrMatcher:
    """Every method raises ReplayError where one of the suite's own functions fails."""

    def __init__(self, recorded: Run, suite: OldSuite | None) -> None:
        import vcr

        settings, recorder = {k: v for k, v in (recorded.vcr or {}).items() if k in _DATA}, vcr.VCR()
        functions = {name: suite.config[name] for name in _FUNCTIONS if suite and suite.config.get(name)}
        if suite:
            suite.configure(recorder)
        # Headers are not stored. Without the function that filtered a request, only its address can still match.
        is_lost = (recorded.vcr or {}).get("has_functions") and not functions
        known = set(_ADDRESS if is_lost else recorder.matchers) - {"headers"}
        names = ["body" if name == "raw_body" else name for name in settings.get("match_on", recorder.match_on)]
        settings["match_on"] = [name for name in names if name in known] or ["method", "path"]
        self._filter = recorder.get_merged_config(**settings | functions)["before_record_request"]
        self._config = recorder.get_merged_config(**settings)
        self._recorded = [
            (each, self._config["before_record_request"](vcr_request(each))) for each in requests_of(recorded)
        ]
        self._played: set[int] = set()

    def take(self, request: Request, asked: ModelCall | Exchange, scrub: Callable[[str], str]) -> Any:
        """The first recorded event that matches and is not used up, unless another is the very same."""
        from vcr.matchers import requests_match

        try:
            made = self._as_stored(request, scrub)
            found = [
                event
                for event, stored in self._recorded
                if type(event) is type(asked) and made and requests_match(made, stored, self._matchers_for(event))
            ]
        except Exception as error:
            raise ReplayError(f"the suite's vcrpy settings fail on {request}: {error!r}") from None
        unused = [each for each in found if id(each) not in self._played]
        unused = unused or (found if self._config["allow_playback_repeats"] else [])
        taken = next((each for each in unused if form_of(each) == form_of(asked)), next(iter(unused), None))
        self._played.add(id(taken))
        return taken

    def _matchers_for(self, event: ModelCall | Exchange) -> list[Any]:
        is_empty = isinstance(event, ModelCall) and EMPTY_REQUEST.keys() <= event.request.keys()
        return [each for each in self._config["match_on"] if not (is_empty and each.__name__ == "body")]

    def _as_stored(self, request: Request, scrub: Callable[[str], str]) -> Any:
        from vcr.request import Request

        if made := self._filter(Request(request.method, request.url, request.content or None, request.headers)):
            made.uri = scrub(without_loopback_port(made.uri))
            if body := parse_object(made.body or b""):
                made.body, made.headers = scrub(canonical(body)), {"Content-Type": "application/json"}
        return made
