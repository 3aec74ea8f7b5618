"""A scripted server in place of a provider, so that every mode can be tried with no key."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

LOOK_UP = ("get_order", {"order_id": "1042"})
SCRIPTS = {
    "scripted-steady": [
        LOOK_UP,
        ("issue_refund", {"order_id": "1042", "amount": 25.0}),
        ("send_email", {"to": "ana@example.com", "body": "We have refunded the second charge."}),
    ],
    "scripted-wordy": [
        LOOK_UP,
        LOOK_UP,
        ("send_email", {"to": "ana@example.com", "body": "So sorry! Your money is on its way."}),
        ("issue_refund", {"order_id": "1042", "amount": 25}),
    ],
    "scripted-careless": [LOOK_UP, ("issue_refund", {"order_id": "1042", "amount": 250.0})],
}


def completion(request):
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    message = {"role": "assistant", "content": "Done."}
    for name, arguments in SCRIPTS[request["model"]][turn : turn + 1]:
        function = {"name": name, "arguments": json.dumps(arguments)}
        message = {
            "role": "assistant",
            "tool_calls": [{"id": f"call_{turn}", "type": "function", "function": function}],
        }
    finish = "tool_calls" if "tool_calls" in message else "stop"
    return {"model": request["model"], "choices": [{"index": 0, "message": message, "finish_reason": finish}]}


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        known = request["model"] in SCRIPTS
        reply = completion(request) if known else {"error": {"message": f"the models are {', '.join(SCRIPTS)}"}}
        self.send_response(200 if known else 404)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *args):
        pass


@pytest.fixture(scope="session", autouse=True)
def scripted_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        patch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        patch.setenv("OPENAI_API_KEY", "unused")
        yield
        server.shutdown()
