"""The numbers in a text. An embedding barely tells $25 from $250, so these are compared exactly."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_WORDS = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * tens for tens, word in enumerate("twenty thirty forty fifty sixty seventy eighty ninety".split(), 2)}
    | {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
)
_WORD = rf"(?:{'|'.join(_WORDS)})\b"
_SPELLED = re.compile(rf"\b{_WORD}(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)) and ){_WORD})*")
_WRITTEN = re.compile(
    r"(?P<code>(?<![a-z])(?!(?:usd|eur|gbp)\d)[a-z]+\d[a-z\d]*)"
    r"|(?P<minus>(?<![\w%)-])[-−][$€£¥]?)?(?P<digits>(?:(?<![\w.])\.)?\d+(?:[.,]\d+)*)(?P<scale>[km]\b|bn\b)?"
)
_DECIMAL = re.compile(r"(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")


def numbers_in(text: str) -> set[Decimal | str]:
    """By value, in digits or English words. What has no certain value, such as `B12` or `1.2.3`, is kept as text."""
    text = unicodedata.normalize("NFKC", text).casefold()
    found: set[Decimal | str] = set()
    for match in _WRITTEN.finditer(text):
        sign, digits = "-" if match["minus"] else "", match["digits"]
        is_plain = digits and not match["scale"] and _DECIMAL.fullmatch(digits)
        found.add(Decimal(sign + digits.replace(",", "")) if is_plain else match[0])
    for phrase in _SPELLED.findall(text):
        if phrase != "one":  # mostly a pronoun, as in "one of the charges"
            found.update(map(Decimal, _values([_WORDS[word] for word in re.split(" and |[ -]", phrase)])))
    return found


def _values(words: list[int]) -> Iterator[int]:
    total, part, before = 0, 0, None
    for value in words:
        if value == 100:
            part = max(part, 1) * value
        elif value > 100:
            total, part = total + max(part, 1) * value, 0
        elif before is None or before >= 100 or (before >= 20 and value < 10):
            part += value
        else:  # "two three" is not five
            yield total + part
            total, part = 0, value
        before = value
    yield total + part
