"""From the bytes of a user's file to its text."""

import codecs
import json
import math
import re

from pytest_replay.formats.bad_file import BadFile, line_at

LFS_POINTER = "version https://git-lfs"
# Text in a wide encoding has zero bytes. Offered one for text that has none, the library may read it as Chinese.
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MOST_CHAOS = 0.8  # the library's score for unlikely characters. Past this, it is some other encoding, or no text
# A letter of UTF-8 read as Windows-1252. It leaves out pairs that Western text holds, such as ß before a closing quote.
_MIXED = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_NOT_TEXT = {
    b"PK\x03\x04": "this is a spreadsheet or a zip archive, not text. Unpack it, or save it as CSV UTF-8.",
    b"\xd0\xcf\x11\xe0": "this is an Office document, not text. Save it as CSV UTF-8 or plain text.",
    b"\x1f\x8b": "this is a gzip archive, not text. Unpack it.",
    b"%PDF-": "this is a PDF, not text. Save it as UTF-8 text.",
    b"{\\rtf": "this is rich text (RTF). Save it as plain text.",
}


def encoding_of(data: bytes) -> str:
    """The encoding in which `data` reads as text. Where none would, the one that it claims, which names the fault."""
    from charset_normalizer import from_bytes  # most runs read no file of the user's

    offered = _WIDE if b"\0" in data or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else _NARROW
    readings = from_bytes(data, cp_isolation=offered, threshold=math.inf, preemptive_behaviour=False)
    # Its own first choice can garble a short table in valid UTF-8. A wrong reading is the longer one, once in UTF-8.
    best = min(readings, key=lambda each: len(data.decode(each.encoding, "replace").encode()), default=None)
    if best is None or best.chaos > _MOST_CHAOS or (best.encoding == "cp1252" and _MIXED.search(data)):
        return json.detect_encoding(data)
    return "utf_8_sig" if best.encoding == "utf_8" else best.encoding


def decode_text(data: bytes, name: str) -> str:
    """The text, with LF line ends and no byte-order mark. Raises ReplayError, as `name:line: cause`."""
    if cause := next((cause for start, cause in _NOT_TEXT.items() if data.startswith(start)), None):
        raise BadFile(1, cause).in_file(name)
    encoding = encoding_of(data)
    text = _with_lf(data.decode(encoding, "replace").lstrip("\ufeff"))
    if "\0" in text:
        cause = "a NUL byte, so this is a binary or damaged file. Save it as UTF-8 text."
        raise BadFile(line_at(text, text.index("\0")), cause).in_file(name)
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"not valid {error.encoding.upper()}: the file is binary, damaged, or in another or a mixed encoding."
        raise BadFile(line_at(text, text.index("\ufffd")), f"{cause} Save it as UTF-8 text.").in_file(name) from None
    if text.startswith(LFS_POINTER):
        raise BadFile(1, "this is a Git LFS pointer, not the file itself. Run: git lfs pull").in_file(name)
    return text


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
