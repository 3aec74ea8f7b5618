"""For `pytest-replay import --pytest-recording`: each test's golden, its VCR cassettes and their settings."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

from pytest_replay.plugin import internals
from pytest_replay.plugin.collection import Collection
from pytest_replay.plugin.settings import settings_of
from pytest_replay.upstream.playback.vcr_matching import cassette_name, stored_settings

_FIXTURES = ("vcr_config", "vcr_cassette_dir", "default_cassette_name", "vcr_cassette_name")


def _by_marker(item: pytest.Item) -> tuple[list[str], dict[str, Any]]:
    """The paths lack their suffixes. pytest-recording has a folder for each module, and pytest-vcr one for all."""
    marks = list(item.iter_markers("vcr"))
    with internals.without_fixtures(item):
        own, own_folder, *own_names = (internals.fixture_value(item, name) for name in _FIXTURES)
    config = dict(own or {}) | {name: value for mark in reversed(marks) for name, value in mark.kwargs.items()}
    cls, chosen = getattr(item, "cls", None), item.get_closest_marker("default_cassette")
    name = f"{cls.__name__}.{item.name}" if cls else item.name
    first = next(filter(None, [*own_names, *(chosen.args if chosen else ())]), cassette_name(name))
    shared = item.path.parent / "cassettes"
    folder = Path(own_folder or shared / item.path.stem)
    paths = [
        Path(config.get("cassette_library_dir") or folder, first),
        *(folder / each for m in marks for each in m.args),
    ]
    return [str(each.absolute()) for each in [*paths, *[shared / name] * (not folder.is_dir())]], config


def _by_decorator(item: pytest.Item) -> tuple[list[str], dict[str, Any]] | None:
    """For `@vcr.use_cassette`, which keeps its arguments in no public place."""
    function: Any = getattr(item, "function", None)
    while function is not None:
        decorator = getattr(getattr(function, "_self_wrapper", None), "__self__", None)
        if getter := getattr(decorator, "_args_getter", None):
            merged = decorator._build_args_getter_for_decorator(function)()  # type: ignore[union-attr]
            path = (merged.get("path_transformer") or str)(merged["path"])
            return [os.path.abspath(path)], vars(getter.func.__self__) | getter.keywords
        function = getattr(function, "__wrapped__", None)
    return None


def _listed(item: pytest.Item) -> dict[str, Any]:
    found = {"id": item.nodeid, "marked": bool(item.get_closest_marker("vcr") or _by_decorator(item))}
    try:
        cassettes, config = _by_decorator(item) or _by_marker(item)
        return found | {"cassettes": cassettes, "settings": stored_settings(config)}
    except (Exception, pytest.skip.Exception) as error:
        return found | {"cassettes": [], "error": repr(error)}


def pytest_collection_finish(session: pytest.Session) -> None:
    collection, found = Collection(settings_of(session.config)), [*map(_listed, session.items)]
    for node in {node for item in session.items for node in item.listchain()}:
        node.own_markers[:] = [mark for mark in node.own_markers if mark.name != "vcr"]  # which `marked` refuses
    tests = [
        each | {"golden": str(collection.marked(item).golden)} for item, each in zip(session.items, found, strict=True)
    ]
    Path(os.environ["PYTEST_REPLAY_LISTING"]).write_text(json.dumps(tests))
