"""What is too large or too deep is refused, in one wording, before it takes the time or the memory."""

import gzip
import json

import brotli
import pytest
import yaml

from pytest_replay.errors import ReplayError
from pytest_replay.formats.limits import MEGABYTE
from pytest_replay.importers.reading import read_recordings
from tests.importers.fuzzing import nested
from tests.importers.samples import GENAI, exchanges, interaction, otlp, span

DEEP = "the nesting is over the limit of 100 levels"
ALIASES = "what aliases stand for is over the limit of 20 times the file's size"
UNPACKED = "the unpacked data is over the limit of 100 times the file's size"
_DEEP_TOOL = {"gen_ai.tool.name": "pay", "gen_ai.tool.call.arguments": nested(100)}
REFUSED = {
    "deep json": ("[" * 100_000, DEEP),
    "deep record": ({"messages": nested(200)}, DEEP),
    "deep in a string": (otlp(span(1, GENAI), span(2, _DEEP_TOOL)), DEEP),
    "deep yaml": ("a: " + "[" * 100_000, f"line 1: .*({DEEP}|nesting depth)"),
    "deep by aliases": (f"a: &a {nested(60)}\nb: " + str(nested(60)).replace("1", "*a"), DEEP),
    "deep toml": ("a = " + "[" * 100_000, DEEP),
    "long toml key": ("a = 1\nb" + ".'b'.b" * 3000 + " = ?", DEEP),
    "aliases": ("a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)), ALIASES),
    "endless alias": ("a: &a [*a]", ALIASES),
    "long chat": ({"messages": [{"role": "assistant", "content": "Hi"}] * 5001}, "the limit of 5,000 messages"),
    "gzip bomb": (gzip.compress(bytes(MEGABYTE)) * 40, UNPACKED),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_the_file_and_the_limit(read, case):
    content, cause = REFUSED[case]
    with pytest.raises(ReplayError, match=f"^given.json: .*{cause}"):
        read(content)


def test_the_bodies_of_a_file_share_one_limit(read):
    body, raw = exchanges()[0]
    bomb = interaction(body, brotli.compress(raw + b" " * 20 * MEGABYTE, quality=1), **{"content-encoding": "br"})
    found = read(yaml.safe_dump({"interactions": [bomb] * 3}))
    assert [error.split(";")[0] for error in found.errors] == [
        f"given.json: interaction {n}: {UNPACKED}" for n in (2, 3)
    ]
    assert found.runs[0].left_out


@pytest.mark.parametrize(
    ("start", "megabytes"), [(json.dumps([{}] * 20_000, indent=1), 256), ("a: b\n" * 20_000, 64)], ids=["json", "yaml"]
)
def test_a_document_that_is_too_large_is_refused_unread(tmp_path, start, megabytes):
    with (path := tmp_path / "given.json").open("w") as file:
        file.write(start)
        file.truncate(megabytes * MEGABYTE + 1)
    with pytest.raises(ReplayError, match=f"the size is over the limit of {megabytes} MB"):
        read_recordings(path)
