"""Starts observing a tool's function as soon as a model is offered the tool, or names it in its text."""

import re
import sys
import types
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pytest_replay.cassette.events import ModelCall
from pytest_replay.contract.functions import identity_of
from pytest_replay.formats.values import strings
from pytest_replay.intercept.effects.functions import intercepted
from pytest_replay.intercept.tasks import current
from pytest_replay.intercept.tools.finding import Found, find, is_installed
from pytest_replay.session.calls.tool_runs import Behind
from pytest_replay.session.session import Session

# In code, after a label such as "Action:" or "name":, or as any word in snake case that is not a JSON key.
_NAMED = re.compile(
    r"(?<!\w)([A-Za-z]\w{0,63})\(|(?i:action|tool|name|function)[^\w\n]{1,8}\n?([A-Za-z][\w -]{0,63})"
    r"|(?<!\w)([A-Za-z][A-Za-z0-9]{0,31}_\w{1,31})(?!\w|\"\s?:)"
)
# A reason that a model gives in a field may name a function, and calls none.
_SENTENCE_IN_JSON = re.compile(r'''(?<=": )"[\w',;.!?-]+(?: [\w',;.!?-]+){2,}"''')
_ENDS_THE_RUN = ("submit", "finish")  # as a framework's own tools, these only hand in the answer

# A search takes tens of milliseconds, which an offline replay would feel. This has the last one's results for each
# tool, with the number of modules that there were.
_remembered: dict[str, tuple[int, list[tuple[weakref.ref[types.FunctionType], bool]]]] = {}


@contextmanager
def watching_tools(session: Session) -> Iterator[None]:
    with ExitStack() as observed:
        session.tools.on_call = _Watcher(session, observed).on_call
        try:
            yield
        finally:
            session.tools.on_call = lambda call: None


class _Watcher:
    def __init__(self, session: Session, observed: ExitStack) -> None:
        self._session, self._observed = session, observed
        self._considered: set[str] = set()

    def on_call(self, call: ModelCall) -> None:
        offered = {*call.offered, *(each.name for each in call.tool_calls)}
        named = set() if offered else self._named_in(call.text)
        if not (new := (offered | named) - self._considered):
            return
        self._considered |= new
        shown = "\n".join(strings(call.request))
        for each in self._find({name for name in new if offered or name in shown}, shown):
            if offered or _is_callable_from_text(each):
                self._observed.enter_context(intercepted(each.function, current.observe))
                behind = Behind(identity_of(each.function), (each.tool,), each.registered or not offered)
                self._session.calls.watch_tool(each.function, behind)

    def _named_in(self, text: str) -> set[str]:
        setup = self._session.setup
        if not setup.calls_out and setup.recorded and (golden := setup.recorded[0]).thorough:
            return {name for name in golden.tool_functions if name in text}  # the text is the golden's
        words = ("".join(groups).strip() for groups in _NAMED.findall(_SENTENCE_IN_JSON.sub("", text)))
        return {word for word in words if sum(map(str.isdigit, word)) < 2}  # each new id would cost a search

    def _find(self, tools: set[str], shown: str) -> list[Found]:
        known = {tool: found for tool in tools if (found := self._recalled(tool)) is not None}
        if len(known) == len(tools):
            return [each for found in known.values() for each in found]
        findings = find(tools, shown.__contains__)
        for tool, read_only in findings.read_only.items():
            self._session.hints.learn(tool, read_only)
        for tool in tools:
            found = [each for each in findings.functions if each.tool == tool]
            _remembered[tool] = len(sys.modules), [(weakref.ref(each.function), each.registered) for each in found]
        return findings.functions

    def _recalled(self, tool: str) -> list[Found] | None:
        """Only offline, and only if it has the function that the golden ran. One defined in a test is new each time."""
        modules, remembered = _remembered.get(tool, (0, []))
        setup = self._session.setup
        if setup.calls_out or not setup.recorded or modules != len(sys.modules):
            return None
        golden = setup.recorded[0]
        found = [Found(tool, function, registered) for ref, registered in remembered if (function := ref())]
        if identity := golden.tool_functions.get(tool):
            is_there = any(identity_of(each.function) == identity for each in found)
            return found if is_there and "<locals>" not in identity else None
        never_ran = identity == "" and any(each.name == tool for call in golden.chats for each in call.tool_calls)
        return None if never_ran or golden.thorough != setup.thorough else found


def _is_callable_from_text(found: Found) -> bool:
    """A prompt and a reply share many plain words, so a function's name alone counts only if it is unlike them."""
    if is_installed(found.function) and found.tool in _ENDS_THE_RUN:
        return False
    return found.registered or ("_" in found.tool and "." not in found.function.__qualname__)
