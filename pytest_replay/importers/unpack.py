"""Undoes compression, within limits."""

import gzip
import io
import zlib
from pathlib import Path
from typing import IO, cast

from pytest_replay.errors import ReplayError

MEGABYTE = 2**20
MAX_BODY = 32 * MEGABYTE
MAX_RATIO = 100
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def opened(path: Path) -> IO[bytes]:
    """The file's content. A gzip file is measured first, so that none of one that is too large is kept."""
    with path.open("rb") as file:
        packed = file.read(2) == _GZIP
    if not packed:
        return path.open("rb")
    most, size = max(MAX_BODY, MAX_RATIO * path.stat().st_size), 0
    try:
        with gzip.open(path) as archive:
            while chunk := archive.read(MEGABYTE):
                size += len(chunk)
                if size > most:
                    raise ReplayError(
                        f"it unpacks to over {MAX_RATIO} times its size, which is the limit. "
                        f"If you trust it, unpack it yourself"
                    )
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ReplayError(f"the gzip data is damaged or cut short ({error})") from None
    return cast(IO[bytes], gzip.open(path))


def unpacked(content: bytes, encoding: str) -> bytes:
    """A body. Recorders often keep the header of one that they decoded, or drop that of one that they did not."""
    if content.startswith(_GZIP) and (encoding or not _is_text(content)):
        result = _inflated(content, 31)
    elif content.startswith(_ZSTD):
        result = _from_zstd(content)
    elif encoding not in ("br", "deflate") or _is_text(content):
        return content
    else:
        result = _from_brotli(content) if encoding == "br" else _inflated(content, 15) or _inflated(content, -15)
    if result is None:
        raise ValueError("a compressed body is damaged or cut short")
    if len(result) > MAX_BODY:
        raise ValueError(f"a body unpacks to more than the limit of {MAX_BODY // MEGABYTE} MB")
    return result


def _is_text(content: bytes) -> bool:
    try:
        return content.decode().translate({9: " ", 10: " ", 13: " "})[:8].isprintable()
    except UnicodeDecodeError:
        return False


def _inflated(content: bytes, bits: int) -> bytes | None:
    inflater = zlib.decompressobj(bits)
    try:
        result = inflater.decompress(content, MAX_BODY + 1)
    except zlib.error:
        return None
    return result if inflater.eof or len(result) > MAX_BODY else None


def _from_brotli(content: bytes) -> bytes | None:
    import brotli

    decoder = brotli.Decompressor()
    try:
        result: bytes = decoder.process(content, output_buffer_limit=MAX_BODY + 1)
    except brotli.error:
        return None
    return result if decoder.is_finished() or len(result) > MAX_BODY else None


def _from_zstd(content: bytes) -> bytes | None:
    try:
        import zstandard
    except ImportError:
        raise ValueError("a body is in zstd, and no decoder is installed: pip install zstandard") from None
    try:
        return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(content)).read(MAX_BODY + 1)
    except zstandard.ZstdError:
        return None
