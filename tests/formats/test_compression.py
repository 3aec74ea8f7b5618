import gzip
import random
import tracemalloc
import zlib

import brotli
import pytest

from pytest_replay.errors import ReplayError
from pytest_replay.formats.compression import decompressed
from pytest_replay.formats.limits import MEGABYTE, OverLimit

TEXT = random.Random(0).randbytes(150_000).hex().encode()
PACKERS = [
    ("gzip", lambda raw: gzip.compress(raw, 1)),
    ("GZIP", lambda raw: gzip.compress(raw[:9]) + gzip.compress(raw[9:], 1)),
    ("deflate", lambda raw: zlib.compress(raw, 1)),
    ("deflate", lambda raw: zlib.compress(raw, 1, wbits=-15)),
    ("br", lambda raw: brotli.compress(raw, quality=1)),
    ("zstd", lambda raw: pytest.importorskip("zstandard").compress(raw)),
    ("zstd", lambda raw: b"".join(map(pytest.importorskip("zstandard").compress, (raw[:9], raw[9:])))),
    ("gzip, br", lambda raw: brotli.compress(gzip.compress(raw, 1), quality=1)),
]
each_encoding = pytest.mark.parametrize(("encoding", "pack"), PACKERS)


@each_encoding
def test_a_body_comes_back_whole(encoding, pack):
    for raw in (b"", TEXT, b"a" * 3 * MEGABYTE):
        assert decompressed(pack(raw), encoding) == raw


@each_encoding
def test_a_body_that_is_cut_short_is_refused_unless_that_is_expected(encoding, pack):
    cut = pack(TEXT)[:-1000]
    with pytest.raises(ReplayError, match="is cut short"):
        decompressed(cut, encoding)
    start = decompressed(cut, encoding, may_be_cut=True)
    assert len(start) > 100_000 and TEXT.startswith(start)


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd"])
def test_a_body_in_another_encoding_is_refused(encoding):
    with pytest.raises(ReplayError, match=f"a body (is )?in {encoding}"):
        decompressed(b"\xff" * 50, encoding, may_be_cut=True)


@each_encoding
def test_a_bomb_is_refused_before_it_is_unpacked(encoding, pack):
    bomb = pack(bytes(40 * MEGABYTE))
    tracemalloc.start()
    try:
        with pytest.raises(OverLimit):
            decompressed(bomb, encoding, most=MEGABYTE)
        assert tracemalloc.get_traced_memory()[1] < 20 * MEGABYTE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["", "identity", "aws-chunked", "utf-8"])
def test_what_names_no_compression_changes_nothing(encoding):
    assert decompressed(b"text", encoding) == b"text"
