"""Serves the scripted models on loopback, in place of a provider."""

import json
import threading
from wsgiref.simple_server import make_server

import pytest
from scripts import MODELS


def scripted_models(environ, respond):
    request = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    model, (_, task, *history) = request["model"], request["messages"]
    respond("200 OK" if model in MODELS else "404 Not Found", [("content-type", "application/json")])
    if model not in MODELS:
        return [json.dumps({"error": {"message": f"the models are {', '.join(MODELS)}"}}).encode()]
    script = next((replies for ending, replies in MODELS[model].items() if task["content"].endswith(ending)), [])
    turn = [each["role"] for each in history].count("assistant")
    calls = [
        {"id": f"{name}-{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in [*script, []][turn]
    ]
    said = {"tool_calls": calls} if calls else {"content": "Done."}
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "tool_calls" if calls else "stop"}
    return [json.dumps({"model": model, "choices": [choice]}).encode()]


@pytest.fixture(scope="session", autouse=True)
def _provider():
    with make_server("127.0.0.1", 0, scripted_models) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(server.RequestHandlerClass, "log_message", lambda *arguments: None)
        patch.setenv("OPENAI_API_KEY", "unused")
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield
        server.shutdown()
