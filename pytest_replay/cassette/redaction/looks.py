"""What a value looks like: random, a password, or the words and code that stand where a secret might."""

import re

MARK = "[secret]"
JUDGED = 200  # characters of a value. Reading no more keeps the cost of a text linear in its length.
PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")  # of a name or value: a word or a number

# Of letters and digits, unless all are small letters.
_RUN = re.compile(r"(?<![A-Za-z0-9])[a-z]*+[A-Z0-9][A-Za-z0-9]*+")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{20,}=*")
_WORDS = re.compile(r"(?:\d+[-+])?[^\W\d_]++(?:[-_./'][^\W\d_]++)*+[.!?:)]*")
_NUMBER = re.compile(r"\d{1,5}|\d*+[^\w][\d\W]*+|\d{4}-\d\d-\d\dT[\d:.+Z-]+")  # also a range, a price or a time
_NOT_A_VALUE = re.compile(
    r"""
      \$[A-Za-z_]+$ | \$[A-Z_0-9]+$ | \$?[{(\[] | %[(\w]\w*[%)] | <[^>]*>$ | \+.*\+$ # a template's blank
    | [A-Za-z_][\w.]*+ (?: [(\[] (?: [\w.]*+ (?: [)\]\[(,=] | $ ) ) )                # a call or a subscript
    | [a-z_]++ (?: \.[A-Za-z_]++\d? )++ $ | [A-Z]++ (?: _[A-Z]++\d? )++ $            # an attribute or a constant
    | [a-z][\w+]*+:// | arn: | 0x[0-9a-fA-F]{40}$                                    # an address
    | [\w./-]*\.(?:pem|key|json|txt|pdf|png|jpg|csv|ya?ml)$ | .*"[,:}\]]             # a file, or more than one value
    | .* (?: \*\*\* | \.\.\. | … | (?i: xxxx | redacted | placeholder | \byour[-_] ) )
    """,
    re.VERBOSE,
)
_STOCK_WORDS = re.compile(
    r"(?:true|false|none|null|nil|undefined|yes|off|str|string|text|required|optional|hidden|masked|unset|empty|unknown"
    r"|missing|invalid|expired|enabled|disabled|value|(?:\w*_)?(?:key|token|secret|pass|password|passwd|pwd))\W*",
    re.IGNORECASE,
)


def is_uuid(value: str) -> bool:
    return _UUID.fullmatch(value) is not None


def is_path(value: str) -> bool:
    """One key in 64 starts with a slash too."""
    return value.startswith(("/", "./", "../", "~/")) and not (_BASE64.fullmatch(value) and _is_jumbled(value))


def is_random(value: str) -> bool:
    """Whether a machine seems to have drawn it, unlike `USDC`, `PROJ-10423` or `customer:1042:balance`."""
    value = value[:JUDGED]
    return len(value) >= 10 and (_is_jumbled(value) or is_uuid(value)) and _is_value(value)


def could_be_password(value: str, *, is_literal: bool) -> bool:
    """People choose words as passwords. But unless it `is_literal`, a short word more likely starts a sentence."""
    value = value[:JUDGED]
    if len(value) < 4 or not _is_value(value) or _NUMBER.fullmatch(value):
        return False
    if not _WORDS.fullmatch(value) or is_random(value):
        return True
    return not _STOCK_WORDS.fullmatch(value) and (is_literal or (len(value) >= 20 and "_" not in value))


def _is_value(value: str) -> bool:
    return value.split() == [value] and MARK not in value and not (_NOT_A_VALUE.match(value) or is_path(value))


def _is_jumbled(value: str) -> bool:
    """Whether capitals, small letters and digits take turns more often than they do in names."""
    for run in _RUN.findall(value):
        pieces = len(PIECE.findall(run))
        if pieces >= 4 and len(run) < 3.5 * pieces:
            return True
        if len(run) >= 16 and sum(map(str.isdigit, run)) >= 3 and not run.isdigit():
            return True
    return False
