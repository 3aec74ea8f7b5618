"""Model calls for sources that kept no wire bytes. They are written as OpenAI Chat Completions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_replay.cassette.events import Event, ModelCall, Response, Run
from pytest_replay.dialects.neutral import Chat, Message, Reply
from pytest_replay.dialects.openai_chat import OpenAIChat, write_call
from pytest_replay.formats import limits
from pytest_replay.formats.values import Json
from pytest_replay.importers.messages import read_messages
from pytest_replay.importers.payloads import as_reply, read_tools
from pytest_replay.judging.tool_results import ToolResults
from pytest_replay.upstream.live.translate import messages_for, options_for
from pytest_replay.upstream.rewriting import body_of

URL = "imported:/chat/completions"
_DIALECT = OpenAIChat()


def conversation(messages: Iterable[Json], *, model: str = "", tools: Json = None) -> Run:
    """A run with a model call for each assistant message, and a result for each tool message.

    `messages` and `tools` are JSON data as OpenAI, Anthropic, Gemini, Bedrock or LangChain spell it.
    """
    return run_of(Chat(model, tuple(read_messages(messages)), read_tools(tools)))


def run_of(chat: Chat, replies: Sequence[Reply | None] | None = None) -> Run:
    """`replies` has an entry for each message: what the model said there, or None where it was not called."""
    limits.CONVERSATION.check(len(chat.messages))
    if replies is None:
        replies = replies_in(chat.messages)
    if not any(replies):
        raise ValueError("it holds no reply of a model")
    written, settings = [*map(_written, chat.messages)], _settings(chat)
    events: list[Event] = []
    results, seen = ToolResults(), 0
    for index, reply in enumerate(replies):
        if reply:
            events += results.found_in(chat.messages[seen:index], None)
            call = _call(chat, {**settings, "messages": written[:index]}, reply)
            events.append(call)
            results.proposed(call)
            seen = index
    return Run((*events, *results.found_in(chat.messages[seen:], None)))


def incomplete(run: Run, count: int, what: str) -> Run:
    """Marks the run as failed if `count` of its parts were lost. An earlier failure is kept."""
    if run.failure or not count:
        return run
    return replace(run, failure=f"{count} of its {what}, so it may lack commits")


def replies_in(messages: Sequence[Message]) -> list[Reply | None]:
    """A greeting that comes before the user's first word is part of the prompt."""
    start = next((index for index, message in enumerate(messages) if message.role == "user"), 0)
    return [
        as_reply(message) if message.role == "assistant" and (index > start or message.tool_calls) else None
        for index, message in enumerate(messages)
    ]


def model_call(chat: Chat, reply: Reply) -> ModelCall:
    return _call(chat, {**_settings(chat), "messages": [*map(_written, chat.messages)]}, reply)


def _call(chat: Chat, request: dict[str, Json], reply: Reply) -> ModelCall:
    model = chat.model or reply.model
    content_type, content = _DIALECT.write_reply(replace(reply, model=model), URL, request)
    return ModelCall(
        model=model,
        text=reply.text,
        tool_calls=reply.tool_calls,
        offered=tuple(tool.name for tool in chat.tools),
        usage=reply.usage,
        dialect=_DIALECT.name,
        url=URL,
        request=request,
        response=Response(200, {"content-type": content_type}, body_of(content)),
    )


def _settings(chat: Chat) -> dict[str, Json]:
    tools = options_for(Chat("", tools=chat.tools), "", (), lambda note: None)
    return {"model": chat.model, **chat.options, **tools}


def _written(message: Message) -> dict[str, Json]:
    """Ids stay as they were, and a result whose call the source left out is kept."""
    if message.role == "tool":
        unsaid = message.is_error and "error" not in message.text[:20].lower()  # this dialect has no flag
        content = f"Error: {message.text}" if unsaid else message.text
        named = {"name": message.name} if message.name else {}
        return {"role": "tool", "tool_call_id": message.call_id, "content": content, **named}
    if message.tool_calls:
        return {
            "role": "assistant",
            "content": message.text or None,
            "tool_calls": [*map(write_call, message.tool_calls)],
        }
    return messages_for([message], lambda message: None, lambda note: None)[0]


class CallLog:
    """Collects the model calls of one run, each after the tool results that its request brought."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self._results = ToolResults()
        self._failures: dict[str, str] = {}

    def add(self, chat: Chat, call: ModelCall) -> None:
        self._failures.pop(_question(chat), None)
        self.events += [*self._results.found_in(chat.messages, None), call]
        self._results.proposed(call)

    def fail(self, chat: Chat, failure: str) -> None:
        """Record a failed call. The failure is dropped if a retry or a fallback model answers the same message."""
        self.events += self._results.found_in(chat.messages, None)
        self._failures[_question(chat)] = failure

    def run(self) -> Run:
        return Run(tuple(self.events), failure=next(iter(self._failures.values()), None))


def _question(chat: Chat) -> str:
    return chat.messages[-1].text if chat.messages else ""
