"""The environment variables that bring a child's traffic to us."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from pytest_replay.intercept.children.listener import ADDRESS
from pytest_replay.intercept.children.startup import VARIABLE
from pytest_replay.intercept.children.tickets import Ticket

STARTUP = Path(__file__).with_name("startup")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_BUNDLES = (
    "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO AWS_CA_BUNDLE DENO_CERT "
    "CARGO_HTTP_CAINFO GRPC_DEFAULT_SSL_ROOTS_FILE_PATH".split()
)
# Many clients take no proxy for loopback, where a gateway or a local model may be.
_BASE_URL = re.compile(
    r"(OPENAI|ANTHROPIC|(GOOGLE_)?(GEMINI|VERTEX)|GROQ|MISTRAL|OPENROUTER|DEEPSEEK|XAI|CO|OLLAMA|LITELLM(_PROXY)?)"
    r"_(BASE_URL|API_BASE|API_URL)|AZURE_OPENAI_ENDPOINT"
)


def proxy_url(ticket: Ticket, port: int) -> str:
    return f"http://{ticket.credential}@{ADDRESS}:{port}"


def url_through(ticket: Ticket, port: int, upstream: str) -> str:
    """A base URL that leads to `upstream`, for a client that takes no proxy."""
    parts = urlsplit(upstream)
    path = f"/{ticket.credential.replace(':', '.')}/{parts.scheme}/{parts.netloc}{parts.path}"
    return parts._replace(scheme="http", netloc=f"{ADDRESS}:{port}", path=path).geturl()


def for_python(ticket: Ticket, port: int, environment: Mapping[str, str], proxy: Mapping[str, str]) -> dict[str, str]:
    """With the `proxy`'s variables, which a Python child takes out again: it sends its requests itself."""
    paths = dict.fromkeys([str(STARTUP), *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))])
    undo = {name: [value, environment.get(name)] for name, value in proxy.items()}
    found = {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_REPLAY_STARTUP": str(STARTUP)}  # see pytest_replay.pth
    return {**proxy, **found, VARIABLE: json.dumps([port, ticket.credential, undo])}


def for_proxy(ticket: Ticket, port: int, environment: Mapping[str, str]) -> dict[str, str]:
    from pytest_replay.intercept.children.proxy.certificates import bundle_for

    added = dict.fromkeys([*_PROXIES, *map(str.upper, _PROXIES)], proxy_url(ticket, port))
    added |= {"no_proxy": "", "NO_PROXY": ""} | dict.fromkeys(_BUNDLES, bundle_for(environment))
    for name, value in environment.items():
        if _BASE_URL.fullmatch(name) and value.startswith(("http://", "https://")):
            added[name] = url_through(ticket, port, value)
    # Node's own clients take no proxy. Claude Code puts a new hash in each prompt.
    preload = f"--require {json.dumps(str(STARTUP / 'preload.cjs'), ensure_ascii=False)}"
    added["NODE_OPTIONS"] = " ".join(filter(None, [environment.get("NODE_OPTIONS"), preload]))
    return added | {"CLAUDE_CODE_ATTRIBUTION_HEADER": "0"}
