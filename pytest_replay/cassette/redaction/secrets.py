"""What counts as a secret: its shape, the name that it goes by, or the place where it is met."""

import base64
import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from pytest_replay.formats.values import Json

_NAMES = (
    r"[\w-]{0,30}?(?:api[-_]?(?:key|token|secret)|pass(?:word|wd|phrase))|(?:client|app|webhook)?[-_]?secret"
    r"|(?:access|refresh|id|session|auth|authorization|bearer)[-_]?token|authorization|(?:set-)?cookie"
    r"|(?:private|secret|secret[-_]?access)[-_]?key|x-amz-(?:signature|credential|security-token)"
)
_IN_EVERY_NAME = ("key", "token", "secret", "pass", "authorization", "cookie", "x-amz-")  # one of these is
_FIELD = re.compile(_NAMES, re.IGNORECASE)
# Each of these patterns has the groups `before` and `secret`, and needs its sign to be in the text.
_FIELDS_IN_TEXT = {
    sign: re.compile(pattern, re.IGNORECASE)
    for sign, pattern in {
        '"': rf'(?P<before>"(?:{_NAMES})"\s*:\s*")(?P<secret>(?:[^"\\]|\\.)+)(?=")',
        "'": rf"(?P<before>(?<![\w-])(?:{_NAMES})(?:': |=)')(?P<secret>(?:[^'\\\n]|\\.)+)(?=')",
        "=": rf"(?P<before>(?:^|[?&#])(?:{_NAMES})=)(?P<secret>[^&\s\"'\\]+)",
    }.items()
}
NUMBER_IN_JSON = re.compile(rf'(?P<before>"(?:{_NAMES})"\s*:\s*)(?P<secret>\d+)(?=\s*[,}}])', re.IGNORECASE)
_NO_PORT = r"(?!\d{1,5}[?#][\w-]+=)"  # as in host:8443?email=ana@example.com
PASSWORD_IN_URL = re.compile(
    rf"(?P<before>://[^\s/:@\"]*:){_NO_PORT}(?P<secret>[^\s/@\"]+(?:@[^\s/@\"'?#,;]+){{0,3}})(?=@)"
)
BASIC_AUTH = re.compile(r"(?<=Basic )[A-Za-z0-9+/]{8,}={0,2}")
_HEADER = re.compile(r"authorization|-key$|apikey|token$|secret|password")
_QUERY_NAMES = {"key", "token", "sig", "signature", "appid"}
_VARIABLE = re.compile(r"(^|_)(API_?KEY|KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|_SECRET_")
_ORDINARY_NAME = re.compile(
    r"(partition|sort|primary|foreign|cache|routing|object|project|idempotency|public)[-_]key$"
    r"|(next[-_]page|continuation|pagination)[-_]token$",
    re.IGNORECASE,
)
_WORD = r"(?:[A-Z]?[a-z]{1,20}\d{0,4}|\d{1,10})"
_PATH = re.compile(rf"(?=.*[:/]){_WORD}(?:[-_.:/ ]{_WORD})+")  # as in customer:1042:balance or reports/q1.pdf
_WORDS = re.compile(r"[A-Za-z_ -]{0,19}|[A-Za-z]+(?:[_ -][A-Za-z]+)+")
KNOWN_SHAPES = re.compile(
    r"\b(?:sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|ya29\.[\w.-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abprs]-[\w-]{10,}"
    r"|(?:hf|gsk)_[A-Za-z0-9]{30,}|(?<=Bearer )[\w.~+/=-]{20,}"
    r"|(?:(?<!-)eyJ[\w-]{8,}+|eyJ[\w-]{8,4000}+)\.eyJ[\w-]{8,}\.[\w-]*)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+|(?<=api\.telegram\.org/bot)[\w:-]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----",
    re.ASCII,
)


@functools.lru_cache(1024)
def is_secret_field(name: str) -> bool:
    return _FIELD.fullmatch(name) is not None


def field_patterns(text: str) -> list[re.Pattern[str]]:
    """Those that could find a secret field in this JSON, `repr` or query. Most text needs none."""
    patterns = [pattern for sign, pattern in _FIELDS_IN_TEXT.items() if sign in text]
    return patterns if patterns and any(map(text.lower().__contains__, _IN_EVERY_NAME)) else []


def value_in(found: re.Match[str]) -> str:
    """The secret that one of these patterns found, without the escapes of its JSON or URL."""
    secret = found["secret"]
    if found["before"].endswith(("=", ":")):
        return unquote(secret)
    with suppress(ValueError):
        return str(json.loads(f'"{secret}"'))
    return secret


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
def _secret_headers(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if _HEADER.search(name) and not _ORDINARY_NAME.search(name))


def credentials(headers: Mapping[str, str], query: Mapping[str, Json]) -> list[str]:
    """The values with which a request proves who sends it. Header names are in lower case."""
    found = []
    for name in _secret_headers(tuple(headers)):
        scheme, _, token = headers[name].rpartition(" ")
        found.append(token)
        if scheme.lower() == "basic" and (password := basic_password(token)):
            found.append(password)
    for name, value in query.items():
        if isinstance(value, str) and (is_secret_field(name) or (name in _QUERY_NAMES and _is_opaque(value))):
            found.append(value)
    return found


def _is_opaque(value: str) -> bool:
    """`key` and `token` also name ordinary parameters, which are short, or else paths."""
    return len(value) >= 16 and not _PATH.fullmatch(value)


def cookies(pairs: Iterable[str]) -> list[str]:
    """Those values among `name=value` pairs that could be a session, unlike `lang=en`."""
    values = (pair.partition("=")[2].strip('" ') for pair in pairs)
    return [value for value in values if len(value) >= 10 and not re.search(r"[@\s]", value)]


@functools.lru_cache(1024)
def _is_secret_variable(name: str) -> bool:
    return bool(_VARIABLE.search(name.upper())) and not _ORDINARY_NAME.search(name)


def in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if _is_secret_variable(name) and not value.startswith("/"):
            yield value
        elif "@" in value and (url := PASSWORD_IN_URL.search(value)):
            yield value_in(url)


def secret_fields(value: Json) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        if isinstance(item, str) and is_secret_field(name):
            yield item
        yield from secret_fields(item)
