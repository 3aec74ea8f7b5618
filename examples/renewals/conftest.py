"""A stand-in for the payments API's sandbox. It hears from the first recorded run, and from no other."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Payments(BaseHTTPRequestHandler):
    def do_POST(self):
        invoice = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(201)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**invoice, "status": "open"}).encode())


@pytest.fixture(scope="session")
def payments_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Payments) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
