"""Which names mean a secret. Environment variables, headers, JSON fields and pairs in text all ask here."""

import functools
import re
from enum import Enum

from pytest_replay.cassette.redaction import looks


class Meaning(Enum):
    """What a name says of its value."""

    NOTHING = "nothing"  # max_tokens, sort_key, password_hint
    PERHAPS = "perhaps"  # token, mailgun_key: a secret if the value looks random
    SECRET = "secret"  # smtp_pass, signing_secret: a secret unless the value is prose or code


# One of these is in every name that means anything. Text is searched for them.
STEMS = ("key", "token", "secret", "pass", "pw", "auth", "cookie", "cred", "signature", "sig=")
QUERY_NAMES = {"key", "token", "sig", "signature", "appid"}

# These patterns read a name in snake case.
_OF_ACCESS = (
    "api|secret|private|priv|access|account|auth|oauth|bearer|refresh|session|signing|encryption|master|hmac|ssh|jwt"
    "|admin|root|bot|app|client|consumer|service|subscription|license|deploy|webhook|security|shared"
)
_SECRET = (
    rf"pass_?(?:word|wd|phrase|code)|secret|pwd|(?<=_)pw|(?<![a-z])(?:{_OF_ACCESS})_?(?:key|token)|api_?(?:key|token)"
    r"|(?<![a-z])(?:db|database|smtp|e?mail|ftp|sql|mysql|pg|redis|ldap|proxy|admin|root|user|auth|key|store)_?pass"
)
_ENDS_IN_SECRET = re.compile(rf"(?:{_SECRET})$")
_HAS_SECRET = re.compile(
    rf"(?:{_SECRET})s?(?:_|$)|token$|_key$|(?:^|_)(?:pass|auth|authorization|cookie|creds|credentials?)$"
    r"|(?:^|_)(?:secret|private|access|signing|encryption)_\w*key"
)
_VARIABLE_HAS_SECRET = re.compile(r"_(?:key|token|pass)_")
_VARIANT = re.compile(
    r"(?:_(?:\d+|v|live|test|prod|production|staging|dev|sandbox|old|new|base|b|hex|value|primary|secondary))+$"
)
_DATA_KEY = r"(?:partition|sort|primary|foreign|cache|routing|object|project|idempotency|public)_key"
_DATA_TOKEN = r"(?:next_page|continuation|pagination)_token"
_NAMES_DATA = re.compile(rf"(?:{_DATA_KEY}|{_DATA_TOKEN})$")
_USUALLY_DATA = re.compile(
    r"(?:^|_)(?:(?:row|range|hash|shard|unique|lookup|dedupe?|deduplication|issue|order|item|record|message|event|thread"
    r"|request|group|parent|entity|file|blob|bucket|s_3|storage_object|pub|publishable|site|translation)_key"
    r"|(?:page|next|prev|previous|cursor|sync|resume|delta|scroll|idempotency|request|payment|card)_?token"
    r"|(?:boarding|day|season|gate|ski|guest|travel|transit)_pass)$"
    # These say something about a secret, and are not one.
    r"|_(?:ids?|name|type|kind|url|uri|arn|ref|file|path|dir|env|header|prefix|length|count|limit|hint|policy|version"
    r"|status|at|date|time|expiry|expires|ttl|error|message|label|field|hasher|algorithm|fingerprint)$"
)

# Under these names, any value counts: a field's even if it is prose, and a variable's even if it is not random.
_ALWAYS_IN_A_FIELD = re.compile(
    r"[\w-]{0,30}?(?:api[-_]?(?:key|token|secret)|pass(?:word|wd|phrase))|(?:client|app|webhook)?[-_]?secret"
    r"|(?:access|refresh|id|session|auth|authorization|bearer)[-_]?token|authorization|(?:set-)?cookie"
    r"|(?:private|secret|secret[-_]?access)[-_]?key|x-amz-(?:signature|credential|security-token)",
    re.IGNORECASE,
)
_ALWAYS_IN_A_VARIABLE = re.compile(
    r"(^|_)(API_?KEY|KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_\d+)?$|_SECRET_", re.IGNORECASE
)
_ALWAYS_IN_A_HEADER = re.compile(r"authorization|-key$|apikey|token$|secret|password")
_LONGEST = 100


def _snake_case(name: str) -> str:
    return "_".join(looks.PIECE.findall(name[-_LONGEST:])).lower()


@functools.lru_cache(4096)
def meaning(name: str) -> Meaning:
    """The same for `stripe_secret_key`, `stripeSecretKey`, `Stripe secret key` and `STRIPE_SECRET_KEY_LIVE`."""
    words = _VARIANT.sub("", _snake_case(name))
    if _NAMES_DATA.search(words) or _USUALLY_DATA.search(words):
        return Meaning.NOTHING
    if _ENDS_IN_SECRET.search(words) or (name.isupper() and words.endswith("_pass")):
        return Meaning.SECRET
    if _HAS_SECRET.search(words) or (name.isupper() and _VARIABLE_HAS_SECRET.search(words)):
        return Meaning.PERHAPS
    return Meaning.NOTHING


def is_secret(name: str, value: str, *, is_literal: bool = True) -> bool:
    """`is_literal` says that the value is known to be data, and not the next word of a sentence or a program."""
    meant = meaning(name)
    if meant is Meaning.PERHAPS:
        return looks.is_random(value) and not (looks.is_uuid(value) and name.lower().endswith("key"))
    if meant is Meaning.NOTHING:
        return False
    if " " in value and is_literal and (name.isupper() or "phrase" in name.lower()):
        value = value.replace(" ", "-")
    return looks.could_be_password(value, is_literal=is_literal)


@functools.lru_cache(4096)
def may_be_secret(name: str) -> bool:
    has_stem = any(map(name.lower().__contains__, STEMS))
    return has_stem and (is_secret_field(name) or meaning(name) is not Meaning.NOTHING)


@functools.lru_cache(1024)
def is_secret_field(name: str) -> bool:
    """Whatever it holds."""
    return _ALWAYS_IN_A_FIELD.fullmatch(name) is not None


@functools.lru_cache(1024)
def is_secret_variable(name: str) -> bool:
    """Whatever it holds."""
    return bool(_ALWAYS_IN_A_VARIABLE.search(name)) and not _NAMES_DATA.search(_snake_case(name))


@functools.lru_cache(1024)
def is_secret_header(name: str) -> bool:
    """Whatever it holds. The name is in lower case."""
    return bool(_ALWAYS_IN_A_HEADER.search(name)) and not _NAMES_DATA.search(_snake_case(name))
