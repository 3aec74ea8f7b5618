"""Finds, in the requests of a conversation, the results of the tool calls that the model proposed."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from pytest_replay.cassette.events import ModelCall, ToolCall, ToolResult
from pytest_replay.dialects.base import named, read_request
from pytest_replay.dialects.history import last_messages
from pytest_replay.dialects.neutral import Message
from pytest_replay.formats.values import canonical, without_nulls

_Messages = Callable[[], Sequence[Message]]


@dataclass
class _Proposal:
    made_in: ModelCall
    call: int
    position: int
    answered: bool = False


def _keys(call: ToolCall) -> list[Hashable]:
    """From the surest to the loosest. Ids are reused, or missing, and frameworks rewrite arguments."""
    what = (call.name, canonical(without_nulls(call.arguments)))
    return [(call.id, what), what, *([("id", call.id)] if call.id else []), ("name", call.name)]


def new_results(messages: Sequence[Message]) -> list[tuple[ToolCall, Message]]:
    """The results that no reply has followed yet, each with its call as the request repeats it."""
    start = len(messages)
    while start and messages[start - 1].role != "assistant":
        start -= 1
    return _paired(messages[max(start - 1, 0) :])


def _paired(messages: Sequence[Message]) -> list[tuple[ToolCall, Message]]:
    pairs = []
    waiting: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant":
            waiting = list(message.tool_calls)
        elif message.role == "tool":
            by_id = [call for call in waiting if call.id and call.id == message.call_id]
            found = by_id or [call for call in waiting if message.name in ("", call.name)]
            if found:
                waiting.remove(found[0])
            pairs.append((found[0] if found else ToolCall(message.name, None, message.call_id), message))
    return pairs


class ToolResults:
    """Give it a run's model calls in order. Not safe for threads."""

    def __init__(self) -> None:
        self._calls = self._unanswered = 0
        self._waiting: dict[Hashable, deque[_Proposal]] = defaultdict(deque)
        self._open: dict[str | None, Counter[str]] = defaultdict(Counter)  # by input event
        self._answered: set[Hashable] = set()

    def proposed(self, call: ModelCall) -> None:
        for position, tool_call in enumerate(call.tool_calls):
            proposal = _Proposal(call, self._calls, position)
            self._open[call.event][tool_call.name] += 1
            for key in _keys(tool_call):
                self._waiting[key].append(proposal)
                self._waiting[key, call.event].append(proposal)
        self._calls += 1
        self._unanswered += len(call.tool_calls)

    def is_running(self, tool: Callable[[str], bool], event: str | None) -> bool:
        return any(tool(name) for name, count in self._open[event].items() if count)

    def knows(self, call: ToolCall) -> bool:
        return any(self._first(key) for key in _keys(call)[:-1])

    def found_in(self, messages: Sequence[Message], event: str | None) -> Iterator[ToolResult]:
        return self._found(lambda: messages, lambda: messages, event)

    def found_in_request(self, call: ModelCall) -> Iterator[ToolResult]:
        """Like `found_in`, but reads no more of the request than it must."""
        if not self._unanswered:
            return iter(())
        request = named(call.dialect), call.url, call.request
        return self._found(lambda: last_messages(*request), lambda: read_request(*request).messages, call.event)

    def _found(self, last: _Messages, every: _Messages, event: str | None) -> Iterator[ToolResult]:
        for call, message in new_results(last()):
            yield from self._take(_keys(call), message, event)
        # Some applications give each of several parallel calls a turn of its own.
        if self._open[event].total():
            for call, message in _paired(every()):
                if (key := _keys(call)[0]) not in self._answered:
                    yield from self._take([key], message, event)

    def _first(self, key: Hashable) -> _Proposal | None:
        waiting = self._waiting.get(key, deque())
        while waiting and waiting[0].answered:
            waiting.popleft()
        return waiting[0] if waiting else None

    def _take(self, keys: list[Hashable], message: Message, event: str | None) -> Iterator[ToolResult]:
        # A request that is sent again repeats its results, which must not go to some other call of that tool.
        keys = keys[:1] if keys[0] in self._answered else keys
        own_event_first = [each for key in keys for each in ((key, event), key)]
        proposal = next(filter(None, map(self._first, own_event_first)), None)
        if proposal:
            name = proposal.made_in.tool_calls[proposal.position].name
            proposal.answered = True
            self._unanswered -= 1
            self._open[proposal.made_in.event][name] -= 1
            self._answered.add(keys[0])
            yield ToolResult(
                name=name,
                content=message.text,
                is_error=message.is_error,
                call=proposal.call,
                position=proposal.position,
                event=proposal.made_in.event,
                phase=proposal.made_in.phase,
            )
