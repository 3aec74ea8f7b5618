"""Secrets that are known by their shape, or by where they are met: a request, the environment or an event."""

import base64
import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from pytest_replay.cassette.redaction import looks, names, pairs
from pytest_replay.cassette.redaction.names import Meaning
from pytest_replay.formats.values import Json
from pytest_replay.hookspecs import provided

_NO_PORT = r"(?!\d{1,5}[?#][\w-]+=)"  # as in host:8443?email=ana@example.com
PASSWORD_IN_URL = re.compile(
    rf"(?P<before>://[^\s/:@\"]*:){_NO_PORT}(?P<secret>[^\s/@\"]+(?:@[^\s/@\"'?#,;]+){{0,3}})(?=@)"
)
PASSWORD_IN_COMMAND = re.compile(
    r"(?P<before>\b(?:curl\b[^\n|;]{0,200}? (?:-u|--user) [\w.@-]+:|mysql\w*\b[^\n|;]{0,200}? -p"
    r"|(?:docker login|sshpass)\b[^\n|;]{0,200}? -p ))(?P<secret>[^\s\"'\\$]{4,})"
)
BASIC_AUTH = re.compile(r"(?<=Basic )[A-Za-z0-9+/]{8,}={0,2}")
_WORD = r"(?:[A-Z]?[a-z]{1,20}\d{0,4}|\d{1,10})"
_PATH = re.compile(rf"(?=.*[:/]){_WORD}(?:[-_.:/ ]{_WORD})+")  # as in customer:1042:balance or reports/q1.pdf
_WORDS = re.compile(r"[A-Za-z_ -]{0,19}|[A-Za-z]+(?:[_ -][A-Za-z]+)+")
KNOWN_SHAPES = re.compile(
    r"\b(?:sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|ya29\.[\w.-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}"
    r"|(?:hf|gsk)_[A-Za-z0-9]{30,}|(?<=Bearer )[\w.~+/=-]{20,}"
    r"|(?:(?<!-)eyJ[\w-]{8,}+|eyJ[\w-]{8,4000}+)\.eyJ[\w-]{8,}\.[\w-]*"
    r"|(?:glpat-|xapp-\d-|xai-|pplx-|tvly-|GOCSPX-|pypi-AgE|hvs\.|SG\.[\w-]{22}\.)(?=[\w-]{0,40}[A-Z])[\w-]{20,}"
    r"|(?:npm|r8|shpat|shpss|dop_v1|lin_api|ntn|sbp)_[A-Za-z0-9]{32,}|(?<=://)\w{32,}+(?=@))"
    r"|(?<=:)(?<=\w:)[^\s:@/\"]{6,}+(?=@(?:tcp|unix)\()|(?<=jdbc:oracle:thin:)[^\s@\"]++(?=@)"
    r"|(?<=IDENTIFIED BY ')[^']++|(?<=discord\.com/api/webhooks/)[\w/-]+"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=api\.telegram\.org/bot)[\w:-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!----))*+-----END [A-Z ]*PRIVATE KEY(?: BLOCK)?-----",
    re.ASCII,
)


def is_marked_safe(*texts: str) -> bool:
    """Whether the hook `pytest_replay_not_secrets` lists any of these names or values."""
    return any(
        safe == text if isinstance(safe, str) else safe.fullmatch(text)
        for group in provided("not_secrets")
        for safe in group
        for text in texts
    )


def is_distinctive(secret: str) -> bool:
    """Whether it can be looked for in all text. A stand-in such as "ollama" or "postgres" is a word in prompts too."""
    is_word = secret.isalpha() and secret.islower() and len(secret) < 12
    return len(secret) >= 8 and not is_word


def is_words(value: str) -> bool:
    """As in `"authorization": "Approved"`, where only the field's name suggests a secret."""
    return _WORDS.fullmatch(value) is not None


def spellings(secret: str) -> set[str]:
    """As it stands in a URL, a form, a `repr`, JSON, and JSON within JSON."""
    in_json = {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    in_json |= {each.replace("/", "\\/") for each in in_json}
    in_urls = {quote(secret, safe, errors="replace") for safe in ("", "/")} | {quote_plus(secret, errors="replace")}
    return {secret, repr(secret)[1:-1], *in_urls, *in_json, *(json.dumps(each)[1:-1] for each in in_json)}


def basic_password(token: str) -> str | None:
    """Of Basic authentication. Some services take a key as the user's name, with no password."""
    with suppress(ValueError):
        user, colon, password = base64.b64decode(token).decode().partition(":")
        if colon:
            return password or user
    return None


@functools.lru_cache(64)
def _headers_to_read(headers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in headers if names.is_secret_header(name) or names.meaning(name) is not Meaning.NOTHING)


def credentials(headers: Mapping[str, str], query: Mapping[str, Json]) -> list[str]:
    """The values with which a request proves who sends it. Header names are in lower case."""
    found = []
    for name in _headers_to_read(tuple(headers)):
        scheme, _, token = headers[name].rpartition(" ")
        # Cookies are read one by one.
        is_secret = names.is_secret_header(name) or (name != "cookie" and names.is_secret(name, token))
        if is_secret and not is_marked_safe(name):
            found.append(token)
            if scheme.lower() == "basic" and (password := basic_password(token)):
                found.append(password)
    for name, value in query.items():
        if not isinstance(value, str) or is_marked_safe(name):
            continue
        if pairs.in_field(name, value) or (name in names.QUERY_NAMES and _is_opaque(value)):
            found.append(value)
    return found


def _is_opaque(value: str) -> bool:
    """`key` and `token` also name ordinary parameters, which are short, or else paths."""
    return len(value) >= 16 and not _PATH.fullmatch(value)


def cookies(jar: Iterable[str]) -> list[str]:
    """Those values among `name=value` pairs that could be a session, unlike `lang=en`."""
    values = (pair.partition("=")[2].strip('" ') for pair in jar)
    return [value for value in values if len(value) >= 10 and not re.search(r"[@\s]", value)]


def in_environment(environment: Mapping[str, str], *, certain_only: bool = False) -> Iterator[str]:
    for variable, value in environment.items():
        for pair in _in_variable(variable, value):
            if (pair.is_certain or not certain_only) and not is_marked_safe(variable, pair.name):
                yield pair.value


@functools.lru_cache(1024)
def _in_variable(name: str, value: str) -> tuple[pairs.Pair, ...]:
    """Its whole value, or the secrets within it, as in a connection string."""
    if name in ("PWD", "OLDPWD", "PYTEST_CURRENT_TEST"):  # folders and a test's id, whatever they look like
        return ()
    if names.is_secret_variable(name) and not looks.is_path(value):
        return (pairs.Pair(name, value, is_certain=not value.startswith("/")),)
    found = [pairs.Pair(name, unquote(url["secret"]), True)] if (url := PASSWORD_IN_URL.search(value)) else []
    if names.is_secret(name, value):
        found.append(pairs.Pair(name, value, False))
    return (*found, *(pair._replace(is_certain=False) for pair in pairs.in_text(value) if not is_words(pair.value)))


def secret_fields(value: Json) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        pair = pairs.in_field(name, item) if isinstance(item, str) else None
        if pair and (pair.is_certain or not is_words(item)) and not is_marked_safe(name):
            yield item
        yield from secret_fields(item)
