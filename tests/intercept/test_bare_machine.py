"""A golden replays on a machine that lacks the decoders and the credentials with which it was recorded."""

import gzip
import zlib
from dataclasses import replace

import brotli
import zstandard

from tests.scripts import write_test
from tests.servers import Provider, Raw

COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstandard.compress}
DECODERS = ["brotli", "_brotli", "brotlicffi", "zstandard", "backports.zstd", "compression.zstd"]


def test_a_compressed_reply_replays_without_its_decoder(project, provider):
    def answer(request):
        encoding = request.path.split("/")[1]
        reply = Provider.answer(provider, request) if request.method == "POST" else Raw(200, b"In stock")
        return replace(
            reply, content=COMPRESS[encoding](reply.content), headers={**reply.headers, "content-encoding": encoding}
        )

    provider.answer, provider.scripts["old"] = answer, ["Hello"]
    project.write(
        "test_it.py",
        f"""
        import json, os, httpx, pytest
        from pytest_replay import replay

        @replay
        @pytest.mark.parametrize("stream", [False, True])
        @pytest.mark.parametrize("encoding", {list(COMPRESS)})
        def test_it(encoding, stream):
            with httpx.Client(base_url=os.environ["PROVIDER"] + "/" + encoding) as client:
                assert client.get("/stock").text == "In stock"
                body = {{"model": "old", "messages": [], "stream": stream}}
                assert '"Hello"' in client.post("/chat/completions", json=body).text
        """,
    )
    project.record()
    # zlib is part of Python, and so is always there.
    project.write("no_decoders.py", f"import sys\nsys.modules.update(dict.fromkeys({DECODERS}))")
    project.write("conftest.py", "import httpx\nassert not {'br', 'zstd'} & set(httpx._decoders.SUPPORTED_DECODERS)")
    project.pytest(fresh=True, before=["-p", "no_decoders"]).expect("same", "8 passed")


def test_a_reply_that_cannot_be_decoded_makes_no_golden(project, api):
    api.answer = lambda request: Raw(200, b"not gzip", {"content-encoding": "gzip"})
    write_test(project, body='import urllib.request\nurllib.request.urlopen(os.environ["API"]).read()\nagent("Hi")')
    project.pytest("--replay-record").expect("error", "the reply to GET", "gzip cannot be decoded")
    assert project.cassettes() == []


CLOUDS = """
    import os, anthropic, boto3, google.auth, pytest
    from google import genai
    from pytest_replay import replay

    pytestmark = replay
    URL, HI = os.environ["PROVIDER"], [{"role": "user", "content": "Hi"}]

    def converse(client):
        reply = client.converse(modelId="old", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
        assert reply["output"]["message"]["content"] == [{"text": "Hello"}]

    def test_boto3():
        converse(boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL))

    def test_boto3_client_that_found_no_credentials(early_client):
        converse(early_client)

    @pytest.fixture(scope="module")
    def early_client():
        with pytest.MonkeyPatch.context() as patch:  # the guard does not cover a wider fixture
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            patch.delenv("AWS_ACCESS_KEY_ID", raising=False)
            return boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=URL)

    def test_anthropic_bedrock():
        client = anthropic.AnthropicBedrock(aws_region="us-east-1", base_url=URL)
        assert client.messages.create(model="old", messages=HI, max_tokens=9).content[0].text == "Hello"

    def test_gemini_on_vertex():
        client = genai.Client(vertexai=True, project="shop", location="us-east5", http_options={"base_url": URL})
        assert client.models.generate_content(model="old", contents="Hi").text == "Hello"

    async def test_anthropic_vertex():
        _, project = google.auth.default()
        client = anthropic.AsyncAnthropicVertex(region="us-east5", project_id=project, base_url=URL + "/v1")
        assert (await client.messages.create(model="old", messages=HI, max_tokens=9)).content[0].text == "Hello"
"""
SIGNED_IN_TO_GOOGLE = """
    import google.auth.credentials

    class SignedIn(google.auth.credentials.Credentials):
        def refresh(self, request):
            self.token = "real-google-token"

    google.auth.default = lambda **_: (SignedIn(), "shop-prod")
"""
# Offline runs come first, and leave these clients with whatever credentials they found.
KEPT_CLIENTS = """
    VERTEX = anthropic.AnthropicVertex(region="us-east5", project_id="shop", base_url=URL + "/v1")

    @pytest.mark.parametrize("number", range(int(os.environ.get("TESTS", 1))))
    def test_kept_clients(number):
        test_boto3()
        VERTEX.messages.create(model="old", messages=HI, max_tokens=9)
"""


def test_bedrock_and_vertex_replay_with_no_credentials_and_no_metadata_server(project, provider, api, tmp_path):
    def answer(request):
        is_anthropic = request.path.endswith(("/invoke", ":rawPredict"))
        return Provider.answer(provider, replace(request, path="/models/old/messages") if is_anthropic else request)

    provider.answer, provider.scripts["old"] = answer, ["Hello"]
    del project.env["AWS_EC2_METADATA_DISABLED"], project.env["OPENAI_API_KEY"]
    project.env |= dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_IP"], api.url.removeprefix("http://"))
    project.env["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = api.url
    keys = tmp_path / "aws-keys"
    keys.write_text("[default]\naws_access_key_id = real-aws-id\naws_secret_access_key = real-aws-secret\n")
    project.write("test_it.py", CLOUDS + KEPT_CLIENTS)
    sign_in = project.write("conftest.py", SIGNED_IN_TO_GOOGLE)
    project.env["AWS_SHARED_CREDENTIALS_FILE"] = str(keys)
    project.record()
    provider.requests.clear()

    project.env["TESTS"] = "2"
    mixed = project.pytest("--replay-record", "-k", "kept_clients")
    assert list(mixed.verdicts.values()) == ["same", "recorded"], mixed.text
    aws, google = (request.headers["authorization"] for request in provider.requests)
    assert ("real-aws-id" in aws, google) == (True, "Bearer real-google-token")

    sign_in.unlink()
    del project.env["AWS_SHARED_CREDENTIALS_FILE"]
    project.pytest().expect("same", "7 passed")
    assert (len(provider.requests), api.requests) == (2, [])
