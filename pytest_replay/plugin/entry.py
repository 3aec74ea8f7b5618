"""What pytest loads. Until it meets a marked test or one of our options, it imports and changes nothing."""

import copy
import importlib.metadata
from collections.abc import Generator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from pytest_replay import hookspecs
from pytest_replay.plugin import options

if TYPE_CHECKING:
    from pytest_replay.capture.handle import ReplayRun
    from pytest_replay.plugin.collection import Collection
    from pytest_replay.plugin.runner import Runner
    from pytest_replay.plugin.settings import Settings
    from pytest_replay.plugin.suite import Suite

_NAME = "replay_divergence_session"


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if next(iter(importlib.metadata.distributions(name="pytest-replay")), None):
        raise pytest.UsageError(
            "pytest-replay and pytest-replay-divergence both install the package pytest_replay: "
            "uninstall both, then install the one you want"
        )
    if early_config.getini("replay_placeholder_keys"):  # before a conftest.py builds its client
        from pytest_replay.upstream.keys import placeholder_keys

        keys = ExitStack()
        keys.enter_context(placeholder_keys(aws=False))
        early_config.add_cleanup(keys.close)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "replay(commits=, tolerances=, ...): record this test, and fail it when its commits diverge",
    )
    plugin = _Plugin(config)
    config.pluginmanager.register(plugin, _NAME)
    if options.is_any_given(config) and not config.option.help:
        plugin.wake()


def _is_marked(node: Any) -> bool:
    return node.get_closest_marker("replay") is not None


class _Plugin:
    """Brings in the rest of the plugin when there is a need for it."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @cached_property
    def settings(self) -> "Settings":
        from pytest_replay.plugin.settings import settings_of

        self._config.pluginmanager.register(_Extensions(self._config))
        return settings_of(self._config)

    @cached_property
    def collection(self) -> "Collection":
        from pytest_replay.plugin.collection import Collection

        return Collection(self.settings)

    @cached_property
    def suite(self) -> "Suite":
        from pytest_replay.plugin.suite import Suite

        self._config.pluginmanager.register(suite := Suite(self._config, self.settings))
        return suite

    @cached_property
    def runner(self) -> "Runner":
        from pytest_replay.plugin.runner import Runner

        self._config.pluginmanager.register(runner := Runner(self.settings, self.collection))
        return runner

    def wake(self) -> "Suite":
        return self.suite

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if _is_marked(metafunc.definition):
            self.collection.add_cases(metafunc)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if marked := [node for node in report.result if isinstance(node, pytest.Item) and _is_marked(node)]:
            self.collection.check(marked, report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        self._expand(items)  # first, so that -k and --deselect can pick a candidate
        yield
        self._expand(items)  # for markers that other plugins have just added

    def _expand(self, items: list[pytest.Item]) -> None:
        items[:] = [each for item in items for each in (self.collection.expand(item) if _is_marked(item) else [item])]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not _is_marked(item) or self._config.getoption("setuponly", False):
            return None
        self.runner.run(item, nextitem)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := getattr(report, "replay_result", None):
            self.suite.add(data)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        done = yield
        if "suite" in vars(self):
            self.suite.check(session)
        return done

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._config.getoption("replay_budget") or self._config.getini("replay_budget"):
            budget = self.settings.network.budget
            node.workerinput["replay_ledger"] = budget and str(budget.ledger)


class _Extensions:
    """Passes our hooks in conftest.py files and pytest plugins on to the rest of the product."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_plugin_registered(self, plugin: object) -> None:
        hookspecs.register(plugin)
        self._config.add_cleanup(lambda: hookspecs.unregister(plugin))


@pytest.fixture
def replay_run(request: pytest.FixtureRequest) -> "ReplayRun":
    """The run of a test marked with @replay: declare commits, watch state, feed an event log."""
    if not _is_marked(request.node):
        pytest.fail("replay_run is for tests marked with @replay", pytrace=False)
    plugin: Any = request.config.pluginmanager.get_plugin(_NAME)
    runner: Runner = plugin.runner
    return runner.handle(request.node)


@pytest.fixture
def replay_case(request: pytest.FixtureRequest) -> dict[str, Any]:
    """This test's row of the file named in @replay(corpus=...)."""
    if not hasattr(request, "param"):
        pytest.fail('replay_case is for tests marked with @replay(corpus="cases.csv")', pytrace=False)
    case: dict[str, Any] = copy.deepcopy(request.param)  # each run gets its own
    return case
