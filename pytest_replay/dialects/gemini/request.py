"""Reads a Gemini request."""

from collections.abc import Iterator

from pytest_replay.cassette.events import ToolCall
from pytest_replay.dialects.gemini.proto import enum, fields, json_schema, repeated
from pytest_replay.dialects.neutral import Chat, Message, Part, Tool
from pytest_replay.dialects.notes import (
    THINKING,
    Notes,
    allowed,
    forced,
    inline,
    json_text,
    linked,
    reports_error,
    role_of,
    schema_format,
    system_message,
)
from pytest_replay.dialects.replies import call_of
from pytest_replay.formats.values import Json

_HARMLESS = {"labels", "serviceTier", "store", "includeThoughts", "thoughtSignature", "partMetadata"}
_HARMLESS |= {"streamFunctionCallArguments", "includeServerSideToolInvocations"}
_DEFAULTS = {"candidateCount": 1, "responseModalities": ["TEXT"], "responseLogprobs": False}
_DEFAULTS |= {"thought": False, "willContinue": False, "behavior": "BLOCKING"}
_READ_ELSEWHERE = {"model", "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"}
_READ_ELSEWHERE |= {"safetySettings"}
_OPTIONS = {
    "temperature": "temperature",
    "topP": "top_p",
    "topK": "top_k",
    "maxOutputTokens": "max_tokens",
    "stopSequences": "stop",
    "seed": "seed",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
}
_CONFIG_KEYS = {"responseMimeType", "responseSchema", "responseJsonSchema", "thinkingConfig"}
_PART_KEYS = {"text", "inlineData", "fileData", "functionCall", "functionResponse"}
_TOOL_KEYS = {"name", "description", "parameters", "parametersJsonSchema"}
_MODES = ("MODE_UNSPECIFIED", "AUTO", "ANY", "NONE")
_THRESHOLDS = ("UNSPECIFIED", "LOW", "MEDIUM", "HIGH", "BLOCK_NONE", "OFF")


def read_request(model: str, stream: bool, body: dict[str, Json]) -> Chat:
    notes, given = Notes(_HARMLESS, _DEFAULTS), fields(body)
    notes.rest(given, _READ_ELSEWHERE)
    _note_safety(repeated(given.get("safetySettings")), notes)
    system = [part for raw in repeated(given.get("systemInstruction")) for part in _raw_parts(raw)]
    messages = system_message(part for raw in system for part in _part(fields(raw), notes))
    for content in repeated(given["contents"]):
        messages += _messages(content, notes)
    groups = [fields(group) for group in repeated(given.get("tools"))]
    tools = tuple(tool for group in groups for tool in _tools(group, notes))
    options = _options(fields(given.get("generationConfig")), notes)
    if choice := _tool_choice(fields(given.get("toolConfig")), tools, notes):
        options["tool_choice"] = choice
    return Chat(
        model=model,
        messages=tuple(messages),
        tools=tools,
        options=options,
        stream=stream,
        remote_tools=tuple(_server(raw) for group in groups for raw in repeated(group.get("mcpServers"))),
        untranslatable=notes.untranslatable,
        ignored=notes.ignored,
    )


def _note_safety(settings: list[Json], notes: Notes) -> None:
    if any(enum(setting.get("threshold"), _THRESHOLDS) not in ("BLOCK_NONE", "OFF") for setting in settings):
        notes.lose("safetySettings")
    elif settings:
        notes.ignore("safetySettings")  # they ask for no filter


def _raw_parts(content: Json) -> list[Json]:
    return [{"text": content}] if isinstance(content, str) else repeated(content.get("parts"))


def _messages(content: dict[str, Json], notes: Notes) -> list[Message]:
    results: list[Message] = []
    calls: list[ToolCall] = []
    parts: list[Part] = []
    for raw in map(fields, _raw_parts(content)):
        parts += _part(raw, notes)
        if call := raw.get("functionCall"):
            calls.append(call_of(call.get("name", ""), call.get("args"), call.get("id")))
        if result := raw.get("functionResponse"):
            results.append(_result(fields(result), notes))
    if results and not parts and not calls:
        return results
    role = "user" if results else content.get("role") or "user"
    return [*results, Message(role_of(role, notes), tuple(parts), tuple(calls))]


def _result(raw: dict[str, Json], notes: Notes) -> Message:
    notes.rest(raw, {"id", "name", "response", "parts"}, "functionResponse.")
    response = raw.get("response", {})
    media = (part for inner in repeated(raw.get("parts")) for part in _part(fields(inner), notes))
    return Message(
        "tool",
        (json_text(response), *media),
        call_id=raw.get("id", ""),
        name=raw.get("name", ""),
        is_error=reports_error(response),
    )


def _part(raw: dict[str, Json], notes: Notes) -> Iterator[Part]:
    if raw.get("thought"):
        notes.ignore(THINKING)
        return
    notes.rest(raw, _PART_KEYS, "parts.")
    if "text" in raw:
        yield raw["text"]
    elif media := fields(raw.get("inlineData") or raw.get("fileData")):
        mime_type, uri, name = media.get("mimeType", ""), media.get("fileUri", ""), media.get("displayName")
        if mime_type.startswith("video/"):
            notes.lose("a video")
        elif "data" in media:
            # The SDK writes URL-safe base64, which a data URL may not hold.
            yield inline(mime_type, media["data"].replace("-", "+").replace("_", "/"), name)
        elif uri.startswith(("https://", "http://")) and "//generativelanguage.googleapis.com/" not in uri:
            yield linked(mime_type, uri, name)
        else:
            notes.lose("a file that the provider keeps")


def _tools(group: dict[str, Json], notes: Notes) -> Iterator[Tool]:
    for kind in group:
        if kind != "functionDeclarations" and group[kind] != []:
            notes.lose(f"a tool of type {kind}")
    for raw in map(fields, repeated(group.get("functionDeclarations"))):
        if "response" in raw or "responseJsonSchema" in raw:
            notes.ignore("the schemas of tool results")  # the SDK derives them from return annotations
        notes.rest(raw, _TOOL_KEYS | {"response", "responseJsonSchema"}, "tools.")
        schema = raw.get("parametersJsonSchema") or json_schema(raw.get("parameters"))
        yield Tool(raw["name"], raw.get("description", ""), schema)


def _server(raw: dict[str, Json]) -> str:
    server = fields(raw)
    return str(fields(server.get("streamableHttpTransport")).get("url") or server.get("name"))


def _tool_choice(config: dict[str, Json], tools: tuple[Tool, ...], notes: Notes) -> Json:
    notes.rest(config, {"functionCallingConfig"}, "toolConfig.")
    calling = fields(config.get("functionCallingConfig"))
    notes.rest(calling, {"mode", "allowedFunctionNames"}, "functionCallingConfig.")
    mode, names = enum(calling.get("mode", 0), _MODES), repeated(calling.get("allowedFunctionNames"))
    if mode in ("MODE_UNSPECIFIED", "NONE"):
        return "none" if mode == "NONE" else None
    if mode == "VALIDATED":
        notes.ignore("functionCallingConfig.mode VALIDATED (read as AUTO)")
    elif mode not in ("AUTO", "ANY"):
        notes.lose(f"functionCallingConfig.mode {mode}")
    if mode == "ANY" and len(names) == 1:
        return forced(names[0])
    choice = "required" if mode == "ANY" else "auto"
    return allowed(choice, names) if names and any(tool.name not in names for tool in tools) else choice


def _options(config: dict[str, Json], notes: Notes) -> dict[str, Json]:
    options = notes.options(config, _OPTIONS, _CONFIG_KEYS, "generationConfig.")
    mime_type = config.get("responseMimeType", "text/plain")
    schema = config.get("responseJsonSchema") or json_schema(config.get("responseSchema"))
    if mime_type not in ("text/plain", "application/json"):
        notes.lose(f"generationConfig.responseMimeType {mime_type}")
    elif schema:
        options["response_format"] = schema_format(schema)
    elif mime_type == "application/json":
        options["response_format"] = {"type": "json_object"}
    return options | _thinking(fields(config.get("thinkingConfig")), notes)


def _thinking(config: dict[str, Json], notes: Notes) -> dict[str, Json]:
    notes.rest(config, {"thinkingBudget", "thinkingLevel"}, "thinkingConfig.")
    level, budget = str(config.get("thinkingLevel", "")).lower(), config.get("thinkingBudget")
    if level and level != "thinking_level_unspecified":
        return {"reasoning_effort": level}
    if budget is None:
        return {}
    if budget == 0:
        return {"reasoning_effort": "none"}
    return {"thinking": {"type": "adaptive"} if budget == -1 else {"type": "enabled", "budget_tokens": budget}}
