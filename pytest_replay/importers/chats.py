"""Chat JSON Lines: a conversation, or a logged request with its reply, in each record."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_replay.cassette.events import Run
from pytest_replay.cassette.values import Json, parse
from pytest_replay.importers.base import Importer
from pytest_replay.importers.calls import CallLog, model_call, replies_in, run_of
from pytest_replay.importers.messages import decoded, first, is_message, listed
from pytest_replay.importers.payloads import MESSAGE_KEYS, read_reply, read_request
from pytest_replay.importers.source import Source

_REPLY_KEYS = ("response", "completion", "output", "preferred_output", "chosen")
_TASK_KEYS = ("task_id", "task", "custom_id", "conversation_id", "id")


class Chats(Importer):
    name = "chat JSON Lines"

    def matches(self, source: Source) -> bool:
        return any(is_message(item) for record in source.sample for item in _items(_request_in(record)))

    def read(self, source: Source) -> Iterator[Run]:
        if all(map(is_message, source.sample)):  # the whole file is one conversation
            yield from source.each([("", {"messages": [record for _, record in source.records()]})], _run)
        else:
            yield from source.each(source.records(), _run)


def _request_in(record: dict[str, Json]) -> dict[str, Json]:
    inner = first(record, "request", "body", "input")
    if isinstance(inner, dict) and "messages" not in record:
        return _request_in(inner)
    return {"messages": [record]} if "role" in record and is_message(record) else record


def _items(request: dict[str, Json]) -> list[Json]:
    return listed(decoded(first(request, *MESSAGE_KEYS)))


def _run(record: dict[str, Json]) -> Run:
    request = _request_in(record)
    if not (items := _items(request)):
        raise ValueError("it has no messages")
    chat, given = read_request(request, default=None), first(record, *_REPLY_KEYS)
    if (given or record.get("error")) and chat.messages[-1].role != "assistant":
        log, given = CallLog(), given.get("body", given) if isinstance(given, dict) else given
        error = record.get("error") or (isinstance(given, dict) and given.keys() == {"error"} and given["error"])
        if error:
            log.fail(chat, f"the call failed: {error}")
        elif reply := read_reply(given):
            log.add(chat, model_call(chat, reply))
        run = log.run()
    else:
        replies = replies_in(chat.messages)
        if len(items) == len(replies):  # fine-tuning files give the weight 0 to a reply that is not to be learned
            replies = [None if _is_unweighted(item) else reply for item, reply in zip(items, replies, strict=True)]
        run = run_of(chat, replies)
    metadata = record.get("metadata")
    return labelled(run, (metadata if isinstance(metadata, dict) else {}) | record)


def _is_unweighted(item: Json) -> bool:
    return isinstance(item, dict) and item.get("weight") == 0 and not item.get("tool_calls")


def labelled(run: Run, record: dict[str, Json]) -> Run:
    """The run with the record's task, trial and reward."""
    task = next((record[key] for key in _TASK_KEYS if type(record.get(key)) in (str, int)), None)
    trial, reward = record.get("trial"), record.get("reward")
    if isinstance(reward, str):
        try:
            reward = parse(reward)
        except ValueError:
            raise ValueError(f"its reward is {reward!r}, which is not a number") from None
    return replace(
        run,
        task=None if task in (None, "") else str(task),
        trial=int(str(trial)) if str(trial).isdecimal() else None,
        reward=float(reward) if isinstance(reward, int | float) else None,
    )
