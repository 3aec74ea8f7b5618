"""All that steers a model is carried in OpenAI Chat's spelling, or is named."""

import json

import pytest

from tests.dialects.samples import NAMES, SCHEMA, read

FORCED = {"type": "function", "function": {"name": "f"}}
NARROWED = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [FORCED, FORCED]}}
FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"name": "response", "schema": SCHEMA}}}
ANY_JSON = {"response_format": {"type": "json_object"}}
SAMPLING = {"temperature": 0, "top_p": 0.5, "top_k": 3, "max_tokens": 9, "stop": ["x"]}
CAMEL = {"temperature": 0, "topP": 0.5, "stopSequences": ["x"]}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
LOW = {"reasoning_effort": "low"}
SERIAL = {"parallel_tool_calls": False}


def gemini_choice(mode, *names):
    tools = [{"functionDeclarations": [{"name": "f"}, {"name": "g"}]}]
    return {
        "tools": tools,
        "toolConfig": {"functionCallingConfig": {"mode": mode, "allowedFunctionNames": [*names]}},
    }


CARRIED = {
    "cohere-chat": [
        ({"temperature": 0, "p": 0.5, "k": 3, "max_tokens": 9, "stop_sequences": ["x"]}, SAMPLING),
        ({"k": 0, "logprobs": False, "tool_choice": "REQUIRED"}, {"tool_choice": "required"}),
        ({"response_format": {"type": "json_object", "json_schema": SCHEMA}}, FORMAT),
        ({"response_format": {"type": "json_object"}}, ANY_JSON),
        ({"thinking": {"type": "enabled", "token_budget": 2000}}, BUDGET),
    ],
    "bedrock-invoke-nova": [
        ({"inferenceConfig": CAMEL | {"maxTokens": 9, "topK": 3}}, SAMPLING),
        ({"inferenceConfig": {"max_new_tokens": 9, "top_p": 0.5}}, {"max_tokens": 9, "top_p": 0.5}),
    ],
    "openai-chat": [
        (SAMPLING | FORMAT | SERIAL | {"n": 1, "seed": None, "logprobs": False}, SAMPLING | FORMAT | SERIAL),
        ({"reasoning": {"effort": "low"}}, LOW),
    ],
    "openai-responses": [
        (
            {"max_output_tokens": 9, "reasoning": {"effort": "low"}, **SERIAL},
            {"max_tokens": 9} | LOW | SERIAL,
        ),
        ({"text": {"format": {"type": "json_schema", "name": "response", "schema": SCHEMA}}}, FORMAT),
        ({"text": {"format": {"type": "json_object"}, "verbosity": "low"}}, ANY_JSON | {"verbosity": "low"}),
        ({"tool_choice": {"type": "function", "name": "f"}}, {"tool_choice": FORCED}),
        ({"tool_choice": "none", "background": False, "include": []}, {"tool_choice": "none"}),
    ],
    "anthropic": [
        ({"temperature": 0, "top_p": 0.5, "top_k": 3, "max_tokens": 9, "stop_sequences": ["x"]}, SAMPLING),
        (
            {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}},
            {"tool_choice": "required"} | SERIAL,
        ),
        ({"tool_choice": {"type": "tool", "name": "f"}, **BUDGET}, {"tool_choice": FORCED} | BUDGET),
        (
            {"output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}},
            FORMAT | LOW,
        ),
        ({"output_format": {"type": "json_schema", "schema": SCHEMA}}, FORMAT),
    ],
    "gemini": [
        ({"generationConfig": {**CAMEL, "topK": 3, "max_output_tokens": 9, "candidateCount": 1}}, SAMPLING),
        ({"generation_config": {"response_mime_type": "application/json"}}, ANY_JSON),
        ({"generationConfig": {"responseSchema": {**SCHEMA, "type": "OBJECT"}}}, FORMAT),
        (
            {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}},
            FORMAT,
        ),
        ({"generationConfig": {"thinkingConfig": {"thinking_budget": 2000}}}, BUDGET),
        ({"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}}, {"reasoning_effort": "none"}),
        ({"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}}, LOW),
        (gemini_choice("ANY", "f"), {"tool_choice": FORCED}),
        (gemini_choice("ANY", "f", "f"), {"tool_choice": NARROWED}),
        (gemini_choice(2, "f", "g"), {"tool_choice": "required"}),
        (gemini_choice("none"), {"tool_choice": "none"}),
    ],
    "bedrock-converse": [
        (
            {"inferenceConfig": {**CAMEL, "maxTokens": 9}, "additionalModelRequestFields": {"top_k": 3}},
            SAMPLING,
        ),
        ({"additionalModelRequestFields": BUDGET}, BUDGET),
        ({"additionalModelRequestFields": {"tool_choice": {"disable_parallel_tool_use": True}}}, SERIAL),
        ({"toolConfig": {"toolChoice": {"any": {}}}}, {"tool_choice": "required"}),
        ({"toolConfig": {"toolChoice": {"tool": {"name": "f"}}}}, {"tool_choice": FORCED}),
        (
            {"outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}}},
            FORMAT,
        ),
    ],
    "ollama-chat": [
        (
            {"options": {"temperature": 0, "top_p": 0.5, "top_k": 3, "num_predict": 9, "stop": ["x"]}},
            SAMPLING,
        ),
        ({"format": SCHEMA, "think": "low", "options": {"num_predict": -1}}, FORMAT | LOW),
        ({"format": "json", "think": False}, ANY_JSON | {"reasoning_effort": "none"}),
    ],
}
LOST = {
    "cohere-chat": [
        ({"documents": ["Refunds take a week."]}, "documents"),
        ({"safety_mode": "STRICT"}, "safety_mode"),
        ({"citation_options": {"mode": "FAST"}}, "citation_options"),
        ({"tool_choice": "SOME"}, "tool_choice"),
    ],
    "openai-chat": [
        ({"n": 2}, "n"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "messages.audio"),
    ],
    "openai-responses": [
        ({"tools": [{"type": "web_search"}]}, "a tool of type web_search"),
        ({"prompt": {"id": "p"}}, "prompt"),
        ({"input": [{"id": "msg_1"}]}, "an input item of type item_reference"),
        ({"input": [{"role": "user", "content": [{"file_id": "f"}]}]}, "a file that the provider keeps"),
    ],
    "anthropic": [
        (
            {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
            "a tool of type web_search_20250305",
        ),
        ({"output_config": {"task_budget": {"total": 1}}}, "output_config.task_budget"),
        ({"messages": [{"role": "user", "content": [{"type": "novel"}]}]}, "a content block of type novel"),
    ],
    "gemini": [
        ({"tools": [{"google_search": {}}]}, "a tool of type googleSearch"),
        ({"cachedContent": "cachedContents/1"}, "cachedContent"),
        ({"generationConfig": {"candidateCount": 2}}, "generationConfig.candidateCount"),
        ({"safetySettings": [{"threshold": "BLOCK_ONLY_HIGH"}]}, "safetySettings"),
        ({"contents": {"parts": {"fileData": {"fileUri": "gs://b/f"}}}}, "a file that the provider keeps"),
    ],
    "bedrock-converse": [
        ({"guardrailConfig": {"guardrailIdentifier": "g"}}, "guardrailConfig"),
        ({"additionalModelRequestFields": {"novel": 0}}, "additionalModelRequestFields.novel"),
        ({"messages": [{"role": "user", "content": [{"video": {}}]}]}, "content.video"),
    ],
    "ollama-chat": [({"options": {"repeat_penalty": 1.3}}, "options.repeat_penalty")],
}


def cases(table):
    return [(name, *row) for name, rows in table.items() for row in rows]


@pytest.mark.parametrize(("name", "fields", "options"), cases(CARRIED))
def test_an_option_is_carried(name, fields, options):
    chat = read(name, **fields)
    assert (chat.options, chat.untranslatable, chat.ignored) == (options, (), ())


@pytest.mark.parametrize(("name", "fields", "lost"), [*cases(LOST), *((n, {"novel": False}, "novel") for n in NAMES)])
def test_what_cannot_be_carried_is_named(name, fields, lost):
    chat = read(name, **fields)
    assert (chat.untranslatable, chat.options, chat.tools) == ((lost,), {}, ())


@pytest.mark.parametrize(
    ("name", "tool", "offered"),
    [
        ("openai-chat", {"type": "custom", "custom": {"name": "sql"}}, "sql"),
        ("openai-responses", {"type": "custom", "name": "sql"}, "sql"),
        ("openai-responses", {"type": "apply_patch"}, "apply_patch"),
        (
            "openai-responses",
            {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}]},
            "f",
        ),
        ("anthropic", {"type": "bash_20250124", "name": "bash"}, "bash"),
    ],
)
def test_a_special_tool_that_the_application_runs_is_offered_but_not_carried(name, tool, offered):
    chat = read(name, tools=[tool])
    assert [tool.name for tool in chat.tools] == [offered]
    assert chat.untranslatable == (f"a tool of type {tool['type']}",)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("openai-chat", {"tools": [{"type": "mcp", "server_url": "there"}]}),
        ("openai-responses", {"tools": [{"type": "mcp", "server_url": "there"}]}),
        (
            "openai-responses",
            {"input": [{"type": "additional_tools", "tools": [{"type": "mcp", "connector_id": "there"}]}]},
        ),
        ("anthropic", {"mcp_servers": [{"type": "url", "name": "n", "url": "there"}]}),
        ("gemini", {"tools": [{"mcpServers": [{"streamable_http_transport": {"url": "there"}}]}]}),
    ],
)
def test_servers_that_the_provider_calls_are_listed(name, fields):
    chat = read(name, **fields)
    assert chat.remote_tools == ("there",)
    assert chat.untranslatable
