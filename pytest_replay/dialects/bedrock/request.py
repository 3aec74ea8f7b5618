"""Reads a Converse request."""

from collections.abc import Iterator

from pytest_replay.cassette.events import ToolCall
from pytest_replay.dialects.anthropic.request import STEERING, read_steering
from pytest_replay.dialects.neutral import Chat, Message, Part, Tool
from pytest_replay.dialects.notes import (
    THINKING,
    Notes,
    forced,
    inline,
    json_text,
    reports_error,
    role_of,
    schema_format,
    system_message,
)
from pytest_replay.dialects.replies import call_of
from pytest_replay.formats.values import Json, parse

_HARMLESS = {"requestMetadata", "performanceConfig", "serviceTier", "projectIdentifier", "cachePoint"}
_HARMLESS |= {"additionalModelResponseFieldPaths", "anthropic_beta", "display"}
_READ_ELSEWHERE = {"messages", "system", "toolConfig", "inferenceConfig", "outputConfig"}
_READ_ELSEWHERE |= {"additionalModelRequestFields"}
_OPTIONS = {
    "maxTokens": "max_tokens",
    "temperature": "temperature",
    "topP": "top_p",
    "topK": "top_k",
    "stopSequences": "stop",
}
_MODEL_OPTIONS = {"top_k": "top_k", "reasoning_effort": "reasoning_effort"}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENT_TYPES = {
    "csv": "text/csv",
    "html": "text/html",
    "txt": "text/plain",
    "md": "text/markdown",
    "doc": "application/msword",
    "xls": "application/vnd.ms-excel",
    "docx": f"{_OFFICE}.wordprocessingml.document",
    "xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}


def read_request(model: str, stream: bool, body: dict[str, Json]) -> Chat:
    notes, tool_config = Notes(_HARMLESS, {}), body.get("toolConfig") or {}
    notes.rest(body, _READ_ELSEWHERE)
    notes.rest(tool_config, {"tools", "toolChoice"}, "toolConfig.")
    messages = system_message(_parts(body.get("system"), notes))
    for message in body.get("messages") or ():
        messages += _messages(message, notes)
    return Chat(
        model=model,
        messages=tuple(messages),
        tools=tuple(tool for raw in tool_config.get("tools") or () if (tool := _tool(raw, notes))),
        options=_options(body, notes) | _tool_choice(tool_config.get("toolChoice"), notes),
        stream=stream,
        untranslatable=notes.untranslatable,
        ignored=notes.ignored,
    )


def _messages(raw: dict[str, Json], notes: Notes) -> list[Message]:
    results: list[Message] = []
    calls: list[ToolCall] = []
    parts: list[Part] = []
    for block in raw["content"]:
        match block:
            case {"toolUse": {"type": "server_tool_use", "name": name}}:
                notes.lose(f"a call to the hosted tool {name}")
            case {"toolUse": call}:
                calls.append(call_of(call["name"], call.get("input"), call["toolUseId"]))
            case {"toolResult": _} if raw["role"] == "assistant":
                notes.lose("the result of a hosted tool")
            case {"toolResult": result}:
                results.append(_result(result, notes))
            case _:
                parts += _block(block, notes)
    if results and not parts and not calls:
        return results
    return [*results, Message(role_of(raw["role"], notes), tuple(parts), tuple(calls))]


def _result(raw: dict[str, Json], notes: Notes) -> Message:
    blocks = raw.get("content") or ()
    failed = raw.get("status") == "error" or any(reports_error(block.get("json")) for block in blocks)
    return Message("tool", _parts(blocks, notes), call_id=raw["toolUseId"], is_error=failed)


def _parts(blocks: Json, notes: Notes) -> tuple[Part, ...]:
    return tuple(part for block in blocks or () for part in _block(block, notes))


def _block(block: dict[str, Json], notes: Notes) -> Iterator[Part]:
    match block:
        case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
            yield text
        case {"json": value}:
            yield json_text(value)
        case {"image": image} | {"guardContent": {"image": image}}:
            yield from _source(image, f"image/{image.get('format')}", notes)
        case {"audio": audio}:
            yield from _source(audio, f"audio/{audio.get('format')}", notes)
        case {"document": document}:
            if (document.get("citations") or {}).get("enabled"):
                notes.lose("document.citations")
            if document.get("context"):
                yield document["context"]
            kind = document.get("format") or "txt"
            yield from _source(document, _DOCUMENT_TYPES.get(kind, f"application/{kind}"), notes)
        case {"citationsContent": cited}:
            notes.ignore("citations")
            yield from _parts(cited.get("content"), notes)
        case {"reasoningContent": _}:
            notes.ignore(THINKING)
        case _:
            notes.rest(block, set(), "content.")
            yield from _parts((block.get("searchResult") or {}).get("content"), notes)


def _source(media: dict[str, Json], mime_type: str, notes: Notes) -> Iterator[Part]:
    source, name = media["source"], media.get("name")
    if "bytes" in source:
        yield inline(mime_type, source["bytes"], name)
    elif "text" in source or "content" in source:
        if name:
            yield name
        yield from _parts(source.get("content") or [source], notes)
    else:
        notes.lose("a file that the provider keeps")


def _tool(raw: dict[str, Json], notes: Notes) -> Tool | None:
    if "systemTool" in raw:
        notes.lose(f"a tool of type {raw['systemTool'].get('name')}")
    notes.rest(raw, {"toolSpec", "systemTool"}, "tools.")
    if not (spec := raw.get("toolSpec")):
        return None
    notes.rest(spec, {"name", "description", "inputSchema", "strict"}, "tools.")
    return Tool(spec["name"], spec.get("description") or "", spec["inputSchema"].get("json"), spec.get("strict"))


def _tool_choice(choice: Json, notes: Notes) -> dict[str, Json]:
    match choice:
        case {"auto": _}:
            return {"tool_choice": "auto"}
        case {"any": _}:
            return {"tool_choice": "required"}
        case {"tool": {"name": name}}:
            return {"tool_choice": forced(name)}
    notes.rest(choice or {}, set(), "toolChoice.")
    return {}


def _options(body: dict[str, Json], notes: Notes) -> dict[str, Json]:
    extra, where = body.get("additionalModelRequestFields") or {}, "additionalModelRequestFields."
    options = notes.options(extra, _MODEL_OPTIONS, STEERING | {"inferenceConfig"}, where)
    options |= read_steering(extra, notes)
    for config in (extra.get("inferenceConfig"), body.get("inferenceConfig")):
        options |= notes.options(config or {}, _OPTIONS, where="inferenceConfig.")
    output = body.get("outputConfig") or {}
    options |= notes.options(output, {"effort": "reasoning_effort"}, {"textFormat"}, "outputConfig.")
    match output.get("textFormat"):
        case None:
            pass
        case {"structure": {"jsonSchema": {"schema": str(schema)} as given}}:
            description = given.get("description")
            options["response_format"] = schema_format(parse(schema), given.get("name"), description=description)
        case _:
            notes.lose("outputConfig.textFormat")
    return options
