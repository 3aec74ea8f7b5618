"""What makes scrubbing quick loses no secret, and takes no two values for one."""

import random

from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from pytest_replay.formats.values import canonical


def test_each_of_many_similar_secrets_is_scrubbed_wherever_it_stands():
    dice, scrubber = random.Random(0), Scrubber({})
    secrets = [f"Session-{dice.randrange(10 ** dice.randint(1, 12))}" for _ in range(500)]
    scrubber.learn(secrets)
    scrubber.alias("Pin7", MARK)
    for secret in [*secrets, "Pin7"]:
        for text in ("{}", "x{}", "{}x", "padding " * 50 + "{} and {}"):
            assert scrubber.text(text.format(secret, secret)) == text.format(MARK, MARK)


def test_text_that_was_scrubbed_before_a_secret_was_known_is_scrubbed_again():
    scrubber, body = Scrubber({}), {"messages": [{"content": "Late-secret-1"}]}
    assert scrubber.request(body) == body
    scrubber.learn(["Late-secret-1"])
    assert scrubber.request(body) == {"messages": [{"content": MARK}]}


def test_messages_that_python_calls_equal_are_kept_apart():
    body = {"messages": [{"n": 1}, {"n": True}, {"n": 1.0}]}
    assert canonical(Scrubber({}).request(body)) == canonical(body)


def test_a_token_with_a_long_header_is_scrubbed():
    assert Scrubber({}).text(f"jwt eyJ{'a' * 9000}.eyJ{'b' * 20}.c") == f"jwt {MARK}"
