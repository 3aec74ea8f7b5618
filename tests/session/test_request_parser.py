"""A request that repeats the last one's turns parses as it would alone, whatever follows them."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_replay.formats.values import parse_object
from pytest_replay.session.request_parser import RequestParser

TURN = json.dumps({"role": "user", "content": 'é "messages": [' * 400}, ensure_ascii=False)
HEADS = [
    '{"messages": [',
    '{"model":"a","input" : [ ',
    '{"tools": {"messages": [',
    '[{"messages": [',
    '\ufeff{"input":[',
]
PIECES = [f",{TURN}", ",{}", ",1", "5", ",NaN", ",", " ", "]", "}", ',"messages":[1]', ',"messages":[{}]', ',"n":true']
PIECES += ["," + "[" * depth + "]" * depth for depth in (98, 99, 5000)]
middles = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
ends = st.sampled_from(["]}", " ] }", '],"messages":[2]}', '],"n":1}', "]}}", '],"n":1},"messages":[3]}', "]}]", ""])


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(HEADS), st.lists(st.tuples(middles, ends), min_size=2, max_size=4))
def test_any_series_of_bodies_parses_as_each_would_alone(head, steps):
    parser, text = RequestParser(), head + TURN
    for middle, end in steps:
        text += middle
        content = (text + end).encode()
        assert json.dumps(parser.parse(content)) == json.dumps(parse_object(content))


def test_earlier_turns_are_shared_and_an_edited_one_is_not():
    parser = RequestParser()
    edited = TURN.replace("user", "tool")
    first, second, third = (
        parser.parse(f'{{"messages": [{turns}], "n": 1}}'.encode())["messages"]
        for turns in (TURN, f"{TURN}, {TURN}", f"{edited}, {TURN}, {TURN}")
    )
    assert second[0] is first[0]
    assert [turn["role"] for turn in third] == ["tool", "user", "user"]
