"""A plugin that `pytest-replay import --pytest-recording` loads, to learn each test's VCR cassettes and golden."""

import json
import os
import re
from pathlib import Path

import pytest

from pytest_replay.plugin.collection import Collection
from pytest_replay.plugin.settings import settings_of

_FORBIDDEN = re.compile(r"""[<>?%*:|"'/\\]""")


def _cassettes(item: pytest.Item) -> list[str]:
    """Without their suffixes. pytest-recording has a folder for each module, and pytest-vcr one for all."""
    cls, chosen = getattr(item, "cls", None), item.get_closest_marker("default_cassette")
    name = f"{cls.__name__}.{item.name}" if cls else item.name
    names = [chosen.args[0] if chosen and chosen.args else _FORBIDDEN.sub("-", name)]
    names += [extra for mark in item.iter_markers("vcr") for extra in mark.args]
    folder = item.path.parent / "cassettes"
    shared = [str(folder / name)] if not (folder / item.path.stem).is_dir() else []
    return [str(folder / item.path.stem / each) for each in names] + shared


def pytest_collection_finish(session: pytest.Session) -> None:
    collection = Collection(settings_of(session.config))
    found = [(item, _cassettes(item), bool(item.get_closest_marker("vcr"))) for item in session.items]
    for node in {node for item in session.items for node in item.listchain()}:
        node.own_markers[:] = [mark for mark in node.own_markers if mark.name != "vcr"]  # which `marked` refuses
    tests = [
        {"id": item.nodeid, "golden": str(collection.marked(item).golden), "cassettes": cassettes, "marked": marked}
        for item, cassettes, marked in found
    ]
    Path(os.environ["PYTEST_REPLAY_LISTING"]).write_text(json.dumps(tests))
