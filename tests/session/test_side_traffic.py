"""Telemetry, downloads, sign-in, and model calls that we cannot read."""

import threading

import pytest

from pytest_replay.session.side_traffic import kind_of
from pytest_replay.upstream.wire import Request
from tests.scripts import write_test
from tests.servers import Raw

EXPORTERS = """
    import os
    from pytest_replay import replay
    from shop import agent

    API = os.environ["API"]
    pytestmark = replay

    def test_otlp():
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(API + "/v1/traces")))
        with provider.get_tracer("shop").start_as_current_span("run"):
            agent("Hi")
        provider.shutdown()

    def test_langsmith():
        import langsmith
        client = langsmith.Client(API, api_key="key")
        with langsmith.tracing_context(enabled=True):
            langsmith.traceable(client=client)(agent)("Hi")
        client.flush()

    def test_langfuse():
        import langfuse
        client = langfuse.Langfuse(public_key="pk", secret_key="sk", base_url=API)
        with client.start_as_current_observation(name="run"):
            agent("Hi")
        client.create_score(name="good", value=1, trace_id="a" * 32)
        client.flush()

    def test_posthog():
        import posthog
        client = posthog.Posthog("phc_key", host=API, flush_at=1)
        client.capture("run", distinct_id="ana")
        agent("Hi")
        client.flush()

    def test_sentry():
        import sentry_sdk
        client = sentry_sdk.Client(API.replace("//", "//key@") + "/1", default_integrations=False)
        client.capture_event({"message": "run"})
        agent("Hi")
        client.flush()

    def test_openai_agents():
        from agents.tracing.processors import BackendSpanExporter
        from agents.tracing.traces import TraceImpl
        exporter = BackendSpanExporter(api_key="key", endpoint=API + "/v1/traces/ingest")
        exporter.export([TraceImpl("run", None, None, None, None)])
        agent("Hi")
"""
COUNT_DROPS = """
    import os
    from pytest_replay.session import side_traffic

    def counted(request, answer=side_traffic.telemetry_answer):
        print(os.environ.get("PYTEST_CURRENT_TEST", "").split()[0], file=open("dropped", "a"), flush=True)
        return answer(request)

    side_traffic.telemetry_answer = counted
"""


def test_real_exporters_are_dropped_and_make_no_commits(project, api):
    project.write("test_exporters.py", EXPORTERS)
    project.write("conftest.py", COUNT_DROPS)
    project.record().says(
        'and 5 more: taken as commits, to paste into the marker: commits=["issue_refund", "send_email"]'
    )
    assert len(set((project.folder / "dropped").read_text().split())) == 6
    assert api.requests == []
    assert '"type": "http"' not in project.written()


@pytest.mark.parametrize(
    ("request_line", "kind"),
    [
        ("POST https://us.i.posthog.com/batch/", "telemetry"),
        ("POST https://o1.ingest.us.sentry.io/api/2/envelope/", "telemetry"),
        ("POST https://api.openai.com/v1/traces/ingest", "telemetry"),
        ("PATCH https://api.smith.langchain.com/runs/7", "telemetry"),
        ("GET https://api.smith.langchain.com/commits/shop/prompt/latest", None),
        ("GET https://cloud.langfuse.com/api/public/v2/prompts/support", None),
        ("POST https://shop.example/v1/logs", None),
        ("POST https://shop.example/runs/batch", None),
        ("POST https://notposthog.com/batch", None),
        ("GET https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken", "download"),
        ("HEAD https://huggingface.co/lab/model/resolve/main/tokenizer.json", "download"),
        ("POST https://huggingface.co/api/repos/create", None),
        ("POST https://oauth2.googleapis.com/token", "sign-in"),
        ("POST https://sts.eu-west-1.amazonaws.com/", "sign-in"),
    ],
)
def test_side_traffic_is_told_from_the_applications_own(request_line, kind):
    assert kind_of(Request(*request_line.split(), {}, b"{}")) == kind


def test_downloads_and_sign_in_are_sent_live_never_stored_and_not_sent_offline(project, api):
    api.answer = lambda request: {"access_token": "real"}
    body = """import os, requests
API, live = os.environ["API"], "LIVE" in os.environ
token = requests.post(API + "/oauth/token", data={"grant_type": "client_credentials"}).json()["access_token"]
assert token == ("real" if live else "pytest-replay-placeholder")
try:
    assert requests.get(API + "/lab/model/resolve/main/tokenizer.json") and live
except requests.ConnectionError as error:
    assert not live and "this run is offline" in str(error)
agent("Hi")"""
    write_test(project, "", body)
    project.env["LIVE"] = "1"
    project.record()
    project.pytest("--replay-live").expect("same")
    del project.env["LIVE"]
    project.pytest().expect("same", "a download from 127.0.0.1 was refused")
    assert (len(api.requests), '"type": "http"' in project.written()) == (4, False)


UNSEEN = """
    import contextlib, os, httpx, pytest
    from pytest_replay import replay
    from shop import agent

    API = os.environ["API"]
    pytestmark = replay

    @pytest.fixture(autouse=True)
    def looks_like_a_pass():
        yield
        agent("Hi")

    def test_dialect():
        httpx.post(API + "/api/generate", json={"model": "m", "prompt": "Hi"})

    def test_websocket():
        from websockets.sync.client import connect
        with contextlib.suppress(Exception), connect(API.replace("http", "ws") + "/v1/realtime?model=m"):
            pass

    def test_grpc():
        import grpc
        with contextlib.suppress(Exception), grpc.insecure_channel(API[7:]) as channel:
            channel.unary_unary("/google.ai.GenerativeService/GenerateContent")(b"", timeout=1)

    async def test_rust():
        import litellm
        with contextlib.suppress(Exception):
            said = [{"role": "user", "content": "Hi"}]
            await litellm.anthropic.messages.acreate(9, said, "anthropic/m", api_base=API, api_key="key")
"""


def test_a_model_call_that_we_cannot_read_is_refused_and_named(project, api):
    project.write("test_unseen.py", UNSEEN)
    outcome = project.pytest("--replay-record").expect("error")
    messages = [test["message"] for test in outcome.tests]
    for message, words in zip(messages, ["a dialect that we do not know", "gRPC", "Rust", "WebSocket"], strict=True):
        assert words in message
    assert api.requests == []


def test_an_open_stream_does_not_hang_a_recording(project, api):
    over = threading.Event()

    def forever():
        yield b"data: hello\n\n"
        over.wait(60)

    api.answer = lambda request: Raw(200, forever(), {"content-type": "text/event-stream"})
    body = """import os, requests
lines = requests.get(os.environ["API"] + "/events", stream=True).iter_lines()
assert next(lines) == b"data: hello"
shop.KEPT_OPEN = lines
agent("Hi")"""
    write_test(project, body=body)
    project.record()
    over.set()
    project.pytest().expect("same")
