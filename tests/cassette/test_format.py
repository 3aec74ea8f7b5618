"""Cassettes round-trip, and one that is not whole says so."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay.cassette import events, files, format
from pytest_replay.cassette.events import Body, Cassette, Response, Run, Swap, ToolCall, Usage
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import canonical

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
awkward = st.sampled_from(["$part", "$$part", "type", "\u2028", "\ud800", "<<<<<<< x\n", "long " * 30, "\r\n"])
text = awkward | st.text(max_size=5)
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
values = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3), max_leaves=6
)
objects = st.dictionaries(text, values, max_size=3)
responses = st.builds(
    Response,
    st.just(0) | st.integers(100, 599),
    body=st.builds(Body.of, st.binary(max_size=5)) | st.builds(Body, st.just("json"), values),
)


@st.composite
def conversations(draw):
    """Requests that share some of their messages."""
    messages = draw(st.lists(values, min_size=1, max_size=4))
    return {**draw(objects), "messages": draw(st.lists(st.sampled_from(messages), max_size=5))}


any_event = st.one_of(
    st.builds(events.Commit, name=text, fields=objects, event=st.none() | text),
    st.builds(events.Reject, name=text, reason=text),
    st.builds(events.Input, data=values, event=text),
    st.builds(events.Exchange, method=text, url=text, body=values, response=responses),
    st.builds(events.FunctionCall, function=text, arguments=objects),
    st.builds(
        events.ModelCall,
        model=text,
        tool_calls=st.tuples(st.builds(ToolCall, text, values)),
        usage=st.none() | st.builds(Usage),
        offered=st.lists(text, max_size=3).map(tuple),
        dialect=text,
        url=text,
        request=conversations(),
        response=responses,
    ),
)
runs = st.builds(Run, st.lists(any_event, max_size=4).map(tuple), st.none() | st.builds(Swap, prompt=text))
SAMPLE = Cassette("t", (Run((events.Commit(name="refund", fields={"note": "long " * 30, "é": 1}),)),))


@seeded
@given(st.builds(Cassette, text, st.lists(runs, min_size=1, max_size=2).map(tuple)))
def test_a_cassette_round_trips_and_is_json_lines(cassette):
    content = format.dumps(cassette)
    loaded = format.loads(content, "c")
    assert loaded == cassette
    assert [canonical(c.fields) for r in loaded.runs for c in r.commits] == [
        canonical(c.fields) for r in cassette.runs for c in r.commits
    ]
    assert len(content.decode().splitlines()) == content.count(b"\n")


def test_a_file_cut_anywhere_or_missing_any_line_is_refused():
    content = format.dumps(SAMPLE)
    lines = content.splitlines(keepends=True)
    cut = [content[:size] for size in range(len(content) - 1)]
    for damaged in cut + [b"".join(lines[:i] + lines[i + 1 :]) for i in range(len(lines))]:
        with pytest.raises(
            ReplayError, match=r"^c:\d+: .*(cut short|empty|not whole|header|no earlier line|before any run)"
        ):
            format.loads(damaged, "c")


@seeded
@given(
    st.integers(0, len(format.dumps(SAMPLE))),
    st.integers(0, 12),
    st.sampled_from([b"", b"1", b"[]", b'"', b"\xff", b"null"]),
)
def test_damage_gives_a_cassette_or_a_message_and_never_a_crash(at, size, insert):
    content = format.dumps(SAMPLE)
    try:
        assert format.loads(content[:at] + insert + content[at + size :], "c").runs
    except ReplayError as error:
        assert str(error).startswith("c:")


def test_crlf_and_a_byte_order_mark_read_like_a_clean_file():
    assert format.loads(b"\xef\xbb\xbf" + format.dumps(SAMPLE).replace(b"\n", b"\r\n") + b"\r\n", "c") == SAMPLE


def test_an_lfs_pointer_says_what_it_is():
    with pytest.raises(ReplayError, match="git lfs pull"):
        format.loads(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "c")


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    files.write(path := tmp_path / "c.jsonl", SAMPLE)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ReplayError, match="No space left"):
        files.write(path, Cassette("other", (Run(),)))
    assert (files.read(path), os.listdir(tmp_path)) == (SAMPLE, ["c.jsonl"])


def test_only_our_own_files_are_deleted(tmp_path):
    (path := tmp_path / "log.jsonl").write_text('{"format": 1}\n')
    files.remove(path)
    assert path.exists()


def test_names_are_portable_and_distinct():
    names = ["t", "T", "t[a/b]", "t[a_b]", "t[a:b]", "con", "NUL.x", "t.", "", "..", "é", "x" * 300, "x" * 301]
    made = [files.portable_name(name) for name in names]
    assert len({name.lower() for name in made}) == len(names)
    for name in made:
        assert name.isascii() and len(name) < 100 and not set(name) & set('<>:"/\\|?*') and name[-1] != "."
        assert name.partition(".")[0].upper() not in ("CON", "NUL")
