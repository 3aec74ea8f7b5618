"""All our use of the private API of pytest and of execnet."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import pytest
from _pytest.junitxml import bin_xml_escape, xml_key
from _pytest.runner import runtestprotocol


def stop_rewriting(config: pytest.Config, package: str) -> None:
    """pytest rewrites every module of a plugin's package, and compiles it anew wherever it cannot store the result."""
    hook = config.pluginmanager.rewrite_hook
    getattr(hook, "_must_rewrite", set()).discard(package)
    getattr(hook, "_marked_for_rewrite_cache", {}).clear()


def run_once(item: pytest.Item, finishers: list[Callable[[], None]]) -> list[pytest.TestReport]:
    """Set up, call and tear down `item` without logging. Wider fixtures stay; all else is fresh.

    `finishers` is to gain, for each function fixture as it is set up, what tears it down.
    """
    private: Any = item
    # A test class must not keep `self` from an earlier run.
    if private.__dict__.get("_replay_has_run") and getattr(item, "cls", None):
        vars(item).pop("_instance", None)
        private._obj = None
    private._replay_has_run = True
    private._report_sections.clear()
    item.user_properties[:] = private.__dict__.setdefault("_replay_properties", list(item.user_properties))
    parent: Any = item.parent
    try:
        return runtestprotocol(item, log=False, nextitem=parent)
    except (KeyboardInterrupt, pytest.exit.Exception):
        # pytest would leave the fixtures for later, when nothing guards their calls.
        with suppress(KeyboardInterrupt):
            tear_down_to(item, parent)
        for finish in reversed(finishers):  # those that an interrupt in teardown made it pass over
            with suppress(BaseException):
                finish()
        raise


def around_body(item: pytest.Item, body: AbstractContextManager[None]) -> AbstractContextManager[None]:
    """What to enter around the call. unittest runs `setUp` and `tearDown` within it, and they are not the body."""
    case: Any = getattr(item, "instance", None)
    original = getattr(case, "_callTestMethod", None)
    if original is None:
        return body

    def call(method: Any) -> None:
        __tracebackhide__ = True
        with body:
            original(method)

    case._callTestMethod = call
    return nullcontext()


def tear_down_to(item: pytest.Item, nextitem: pytest.Item | None) -> pytest.CallInfo[None]:
    """Tear down the wider fixtures that `nextitem` does not need."""
    session, capture = item.session, item.config.pluginmanager.get_plugin("capturemanager")
    needed_by = None if session.shouldfail or session.shouldstop else nextitem
    with capture.item_capture("teardown", item) if capture else nullcontext():
        return pytest.CallInfo.from_call(
            lambda: session._setupstate.teardown_exact(needed_by), "teardown", reraise=KeyboardInterrupt
        )


def show_again(report: pytest.TestReport) -> None:
    """pytest leaves a failure that --pdb has shown out of its summary, and with it what we have added since."""
    vars(report).pop("_pdbshown", None)


def copy_of(item: pytest.Function, suffix: str) -> pytest.Function:
    """Another item for the same test, whose node id ends in `[suffix]`."""
    arguments: dict[str, Any] = {
        "name": item.name,
        "originalname": item.originalname,
        "fixtureinfo": item._fixtureinfo,
    }
    copy: Any = type(item).from_parent(item.parent, callspec=getattr(item, "callspec", None), **arguments)
    copy.own_markers[:] = item.own_markers
    copy.user_properties[:] = item.user_properties
    copy.keywords.update({mark.name: mark for mark in item.own_markers})
    copy.extra_keyword_matches |= {*item.extra_keyword_matches, suffix}
    _rename(copy, f"{item.nodeid}[{suffix}]")
    result: pytest.Function = copy
    return result


@contextmanager
def with_node_id(item: pytest.Item, nodeid: str) -> Iterator[None]:
    before = item.nodeid
    _rename(item, nodeid)
    try:
        yield
    finally:
        _rename(item, before)


def _rename(item: Any, nodeid: str) -> None:
    if nodeid == item.nodeid:
        return
    if hasattr(item, "_id"):
        item._id = type(item._id).parse(nodeid)
    else:  # before pytest 9.2
        item._nodeid = nodeid


def add_to_junit_suite(config: pytest.Config, properties: Iterable[tuple[str, str]]) -> None:
    """What the fixture `record_testsuite_property` does, which xdist's controller cannot use."""
    for name, value in properties:
        config.stash[xml_key].add_global_property(bin_xml_escape(name), value)


def send_in_turn(gateway: Any) -> None:
    """On a socket, execnet would mix the bytes of messages that two threads send at once."""
    send, lock = gateway._send, threading.RLock()

    def locked(*arguments: Any, **keywords: Any) -> None:
        with lock:
            send(*arguments, **keywords)

    gateway._send = locked


def temporary_folder(item: pytest.Item) -> str | None:
    """pytest's own, if the test may use it."""
    factory: Any = getattr(item.config, "_tmp_path_factory", None)
    is_used = factory and {"tmp_path_factory", "tmpdir_factory"} & {*getattr(item, "fixturenames", ())}
    return str(factory.getbasetemp()) if is_used else None


def uses(item: Any, fixture: pytest.FixtureDef[Any]) -> bool:
    """By name, and not through `getfixturevalue`."""
    return hasattr(item, "_fixtureinfo") and fixture in item._fixtureinfo.name2fixturedefs.get(fixture.argname, ())


def item_of(request: Any) -> pytest.Item:
    item: pytest.Item = request._pyfuncitem
    return item


def fixture_value(item: Any, name: str) -> Any:
    """None where there is no such fixture."""
    with suppress(pytest.FixtureLookupError):
        return item._request.getfixturevalue(name)
    return None


@contextmanager
def without_fixtures(item: Any) -> Iterator[None]:
    """Sets the test up with none of its fixtures, so that some can be asked for."""
    item.fixturenames = []
    item.session._setupstate.setup(item)
    try:
        yield
    finally:
        item.session._setupstate.teardown_exact(None)
