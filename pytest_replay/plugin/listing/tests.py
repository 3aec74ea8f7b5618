"""A plugin that `pytest-replay prune` loads, to learn which tests there are, and where collection saw them all."""

import json
import os
from collections.abc import Generator
from pathlib import Path

import pytest

from pytest_replay.errors import ReplayError
from pytest_replay.plugin.collection import Collection
from pytest_replay.plugin.settings import settings_of

_FILTERS = {"keyword": "", "markexpr": "", "deselect": None, "lf": False, "stepwise": False}
_Node = pytest.Item | pytest.Collector


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    vars(config.option).update(_FILTERS)
    config.pluginmanager.register(_Lister())


class _Lister:
    def __init__(self) -> None:
        self._children: dict[_Node, list[_Node]] = {}

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Innermost, so as to see the tests before any plugin leaves some out."""
        report = yield
        if report.passed:
            self._children[collector] = list(report.result)
        return report

    def _is_whole(self, node: _Node) -> bool:
        if isinstance(node, pytest.Item):
            return True
        return node in self._children and all(map(self._is_whole, self._children[node]))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        """Not `pytest_collection_finish`, which is called even for a collection that was stopped."""
        done = yield
        self._write(session)
        return done

    def _write(self, session: pytest.Session) -> None:
        config = session.config
        settings = settings_of(config)
        collection = Collection(settings)
        items = [node for nodes in self._children.values() for node in nodes if isinstance(node, pytest.Item)]
        modules = [node for node in self._children if isinstance(node, pytest.Module)]
        is_all = config.args_source == pytest.Config.ArgsSource.TESTPATHS
        here = config.invocation_params.dir
        found = {
            "root": str(settings.root),
            "cassettes": settings.cassettes and str(settings.cassettes),
            "asked": [str(settings.root)] if is_all else [str(here / each.partition("::")[0]) for each in config.args],
            "whole": [str(module.path) for module in modules if self._is_whole(module)],
            "tests": [_test(item, collection) for item in dict.fromkeys([*items, *session.items])],
        }
        Path(os.environ["PYTEST_REPLAY_LISTING"]).write_text(json.dumps(found))


def _test(item: pytest.Item, collection: Collection) -> dict[str, object]:
    for node in item.listchain():
        node.own_markers[:] = [mark for mark in node.own_markers if mark.name != "vcr"]  # which `marked` refuses
    try:
        golden = collection.marked(item).golden
    except ReplayError as error:
        raise pytest.UsageError(f"@replay on {item.nodeid}: {error}") from None
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return {
        "module": str(item.path),
        "names": [*classes, getattr(item, "originalname", item.name)],
        "parameters": list(getattr(getattr(item, "callspec", None), "params", ())),
        "is_hooked": _is_hooked(item),
        "golden": str(golden),
    }


def _is_hooked(item: pytest.Item) -> bool:
    """Whether a hook of the project's own could give the test other cases elsewhere, though it gave none here."""
    hooks = item.ihook.pytest_generate_tests.get_hookimpls()
    owners = (getattr(item, name, None) for name in ("module", "cls"))
    in_conftest = any(hook.plugin_name.endswith("conftest.py") for hook in hooks)
    return in_conftest or any(hasattr(owner, "pytest_generate_tests") for owner in owners)
