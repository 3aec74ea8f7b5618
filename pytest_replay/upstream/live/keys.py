"""Providers' keys in the environment: placeholders for offline runs, and what litellm may see."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

PLACEHOLDER = "pytest-replay-placeholder"
CANDIDATE_KEY = "REPLAY_API_KEY"
_PROVIDERS = (
    "OPENAI AZURE_OPENAI AZURE ANTHROPIC GEMINI MISTRAL GROQ COHERE CO DEEPSEEK OPENROUTER TOGETHER XAI "
    "FIREWORKS CEREBRAS PERPLEXITY VOYAGE"
)
# Each group is set only where none of its names is, so that a placeholder never wins over a real credential.
_GROUPS = [
    *([f"{name}_API_KEY"] for name in _PROVIDERS.split() if name != "GEMINI"),
    ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
]
_OTHER_WAYS_IN = {
    "ANTHROPIC_API_KEY": ["ANTHROPIC_AUTH_TOKEN"],
    "AZURE_OPENAI_API_KEY": ["AZURE_OPENAI_AD_TOKEN"],
    "GEMINI_API_KEY": ["GOOGLE_GENAI_USE_VERTEXAI"],
}
_OWN_HOSTS = {
    "gemini": r"generativelanguage\.googleapis\.com",
    "azure": r".+\.(openai|cognitiveservices)\.azure\.com",
    "bedrock": r".+\.amazonaws\.com",
    "xai": r"api\.x\.ai",
}
_KEYS_BY_DIALECT = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "cohere-chat": ("CO_API_KEY", "COHERE_API_KEY"),
}


@contextmanager
def placeholder_keys(*, aws: bool = True) -> Iterator[None]:
    """AWS credentials also come from files, which variables would override: pass `aws=False` for live runs."""
    names = []
    for group in _GROUPS:
        taken = any(map(os.environ.get, [*group, *_OTHER_WAYS_IN.get(group[0], ())]))
        if not taken and (aws or not group[0].startswith("AWS")):
            names += group[:1] if group[0] == "GEMINI_API_KEY" else group
    before = {name: os.environ.get(name) for name in names}
    os.environ.update(dict.fromkeys(names, PLACEHOLDER))
    try:
        yield
    finally:
        for name, value in before.items():
            if os.environ.get(name) == PLACEHOLDER:
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})


@dataclass(frozen=True)
class Caller:
    """Where the application sent a request, and the credentials that it carried.

    `dialects` are all that the application is known to speak, and so to hold keys for.
    """

    host: str
    credentials: Sequence[str]
    dialects: frozenset[str] = frozenset()


def candidate_environment(model: str, api_base: str | None, caller: Caller) -> dict[str, str]:
    """The environment for litellm, in which no key is found that belongs to another host.

    litellm falls back on OPENAI_API_KEY for many providers, and sends it wherever `api_base` points.
    """
    provider = model.partition("/")[0]
    stem = provider.partition("_")[0].upper()
    own_base = os.environ.get(f"{stem}_BASE_URL") or os.environ.get(f"{stem}_API_BASE")
    if api_base or own_base:
        goes_home = not api_base and caller.host == urlsplit(own_base or "").hostname
    else:
        usual = rf"(api\.)?{re.escape(stem.lower())}\.(com|ai|xyz)"
        goes_home = re.fullmatch(_OWN_HOSTS.get(provider, usual), caller.host) is not None

    def is_hidden(name: str, value: str) -> bool:
        if value == PLACEHOLDER or name.startswith("PYTEST_"):
            return True
        if name == CANDIDATE_KEY:
            return False
        if name == "OPENAI_API_KEY" and (provider != "openai" or api_base):
            return True
        if api_base and any(name in _KEYS_BY_DIALECT.get(dialect, ()) for dialect in caller.dialects):
            return True
        return value in caller.credentials and not goes_home

    visible = {name: value for name, value in os.environ.items() if not is_hidden(name, value)}
    # PRODUCTION keeps litellm from loading a .env file, which would bring the hidden keys back.
    return visible | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
