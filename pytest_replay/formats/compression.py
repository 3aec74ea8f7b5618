"""Undoes the compression of an HTTP body, within a limit."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator

from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits

GZIP_START, ZSTD_START = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_ZSTD_STEP = 256  # its decoder takes no limit, and this much input gives at most 8 MB


def decompressed(content: bytes, encoding: str, *, most: int = limits.BODY.most, may_be_cut: bool = False) -> bytes:
    """`encoding` is a Content-Encoding header. One that names no compression changes nothing.

    Raises ReplayError for a damaged body, and OverLimit as soon as the result passes `most` bytes.
    With `may_be_cut`, a body that stops early, as an abandoned stream does, gives what it has.
    """
    for name in reversed(encoding.lower().replace(",", " ").split()):
        if content and name in _DECODERS:
            result = io.BytesIO()
            try:
                for piece in _DECODERS[name](content):
                    result.write(piece)
                    if result.tell() > most:
                        raise limits.BODY.refusal()
            except (zlib.error, gzip.BadGzipFile, _Damaged) as error:
                raise ReplayError(f"a body in {name} cannot be decoded: {error}") from None
            except EOFError:
                if not may_be_cut:
                    raise ReplayError(f"a body in {name} is cut short") from None
            content = result.getvalue()
    return content


class _Damaged(Exception):
    """Stands for the error of a library that is imported only when it is needed."""


def _gzip(content: bytes) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
        while piece := file.read1(limits.MEGABYTE):
            yield piece


def _deflate(content: bytes) -> Iterator[bytes]:
    """Some servers leave out zlib's header, whose two bytes name the method and are a multiple of 31."""
    has_header = content[0] & 15 == 8 and int.from_bytes(content[:2]) % 31 == 0
    decoder = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    while not decoder.eof:
        piece, content = decoder.decompress(content, limits.MEGABYTE), decoder.unconsumed_tail
        if not (piece or decoder.eof):
            raise EOFError
        yield piece


def _brotli(content: bytes) -> Iterator[bytes]:
    import brotli

    decoder = brotli.Decompressor()
    while not decoder.is_finished():
        try:
            piece, content = decoder.process(content, output_buffer_limit=limits.MEGABYTE), b""
        except brotli.error as error:
            raise _Damaged(error) from None
        if not (piece or decoder.is_finished()):
            raise EOFError
        yield piece


def _zstd(content: bytes) -> Iterator[bytes]:
    try:
        import zstandard
    except ImportError:
        raise ReplayError("a body is in zstd, and no decoder is installed: pip install zstandard") from None
    context, at = zstandard.ZstdDecompressor(), 0
    while at < len(content):  # a streamed reply may have a frame for each event
        decoder = context.decompressobj()
        while not decoder.eof:
            if not (step := content[at : at + _ZSTD_STEP]):
                raise EOFError
            try:
                yield decoder.decompress(step)
            except zstandard.ZstdError as error:
                raise _Damaged(error) from None
            at += len(step) - len(decoder.unused_data)


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
