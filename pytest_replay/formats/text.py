"""From the bytes of a text file to its text."""

import codecs
import re

from pytest_replay.formats.bad_file import BadFile, line_at

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "this is a spreadsheet or a zip archive, not text. Unpack it, or save it as CSV UTF-8.",
    b"\xd0\xcf\x11\xe0": "this is an Office document, not text. Save it as CSV UTF-8 or plain text.",
    b"\x1f\x8b": "this is a gzip archive, not text. Unpack it.",
    b"%PDF-": "this is a PDF, not text. Save it as UTF-8 text.",
    b"{\\rtf": "this is rich text (RTF). Save it as plain text.",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
# Leaves out the pairs that Western text does hold, such as a sharp s before a closing quote.
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NON_LATIN_WORD = re.compile(rb"[\xc0-\xff]{4,}")


def decode_text(data: bytes, name: str) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with LF line ends and no byte-order mark.

    Anything else raises ReplayError, as `name:line: cause`.
    """
    try:
        text = _with_lf(_decode(data).lstrip("\ufeff"))
        if "\0" in text:
            line = line_at(text, text.index("\0"))
            raise BadFile(line, "a NUL byte, so this is a binary or damaged file. Save it as UTF-8 text.")
        if text.startswith("version https://git-lfs.github.com/spec/"):
            raise BadFile(1, "this is a Git LFS pointer, not the file itself. Run: git lfs pull")
    except BadFile as fault:
        raise fault.in_file(name) from None
    return text


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str:
    for start, cause in _NOT_TEXT.items():
        if data.startswith(start):
            raise BadFile(1, cause)
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    if not marked and b"\0" in data:
        return _unmarked_utf16(data) or data.decode("latin-1")
    encoding = marked or "UTF-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if not marked and (text := _windows_1252(data)):
            return text
        line = _with_lf(data[: error.start].decode(encoding)).count("\n") + 1
        cause = f"not valid {encoding}: the file is binary, damaged, or in another or a mixed encoding."
        raise BadFile(line, f"{cause} Save it as UTF-8 text.") from None


def _unmarked_utf16(data: bytes) -> str | None:
    """Each ASCII character leaves a zero byte, on the side that tells the byte order."""
    even, odd = data[::2].count(0), data[1::2].count(0)
    if max(even, odd) * 20 < len(data):
        return None
    try:
        text = data.decode("utf-16-be" if even > odd else "utf-16-le")
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(text) else text


def _windows_1252(data: bytes) -> str | None:
    """Nearly any bytes decode this way, so signs of another encoding must rule it out."""
    if _UTF8_LETTER.search(data) or len(set(_NON_LATIN_WORD.findall(data))) > 2:
        return None
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        return None
    return None if _CONTROL.search(text) else text
