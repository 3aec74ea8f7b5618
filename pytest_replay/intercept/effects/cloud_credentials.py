"""Lets AWS and Google clients replay offline with no credentials, and without looking for a metadata server."""

import functools
import importlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from pytest_replay.cassette.events import ModelCall
from pytest_replay.intercept.patching import Patch, wrap
from pytest_replay.intercept.tasks.current import RUNS
from pytest_replay.session.setup import Setup
from pytest_replay.upstream.live.keys import PLACEHOLDER

_PROJECT = re.compile(r"/projects/([^/]+)/locations/")
_GOOGLE_SIGN_IN = (("oauth2.googleapis.com", 443), ("metadata.google.internal", 80))


def _offline_setup() -> Setup | None:
    session = RUNS.active
    return session.setup if session and not session.setup.calls_out else None


class _StandIn:
    """A placeholder offline, and the real credentials otherwise: clients keep theirs, and a live run may follow."""

    def __init__(self, placeholder: object, find_real: Callable[[], object]) -> None:
        self._stand_in, self._find_real = placeholder, functools.cache(find_real)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # `copy` and `pickle` ask before there is any state
            raise AttributeError(name)
        return getattr(self._stand_in if _offline_setup() else self._find_real(), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`."""
        return type(self._stand_in)


def aws(credentials: Any) -> Iterator[Patch]:
    def load(original: Callable[..., Any], resolver: Any) -> Any:
        def find_real() -> Any:
            if (found := original(resolver)) is None:
                raise importlib.import_module("botocore.exceptions").NoCredentialsError
            return found

        if os.environ.get("AWS_ACCESS_KEY_ID") == PLACEHOLDER and _offline_setup():
            return _StandIn(credentials.Credentials(PLACEHOLDER, PLACEHOLDER), find_real)
        return original(resolver)

    yield wrap(credentials.CredentialResolver, "load_credentials", load)


def aws_placeholder() -> Any:
    """For a client that was built before the test, and found no credentials. None unless the run is offline."""
    return _offline_setup() and importlib.import_module("botocore.credentials").Credentials(PLACEHOLDER, PLACEHOLDER)


def google(auth: Any) -> Iterator[Patch]:
    yield wrap(auth, "default", _google_default)


def _google_default(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    setup = _offline_setup()
    if (
        setup is None
        or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        or any(setup.network.passes(*address) for address in _GOOGLE_SIGN_IN)
    ):
        return original(*args, **kwargs)
    placeholder = importlib.import_module("google.auth.credentials").AnonymousCredentials()
    # Anonymous credentials are valid for ever, but have no token and refuse to be refreshed.
    placeholder.token, placeholder.refresh = PLACEHOLDER, lambda request: None
    project = os.environ.get("GOOGLE_CLOUD_PROJECT") or _recorded_project(setup)
    return _StandIn(placeholder, lambda: original(*args, **kwargs)[0]), project


def _recorded_project(setup: Setup) -> str:
    """A project comes with the credentials, and is part of each request's path."""
    found = (_PROJECT.search(call.url) for call in setup.recorded[0].of(ModelCall))
    return next((match[1] for match in found if match), PLACEHOLDER)
