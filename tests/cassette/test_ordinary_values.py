"""What only resembles a secret is compared, and is replayed as it was."""

import pytest

from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from pytest_replay.cassette.redaction.secrets import credentials
from tests.scripts import write_test


@pytest.mark.parametrize("name", ["x-project-key", "x-partition-key", "idempotency-key", "x-continuation-token"])
def test_a_header_that_names_data_is_no_credential(name):
    assert credentials({name: "PROJ-10423", "x-api-key": "Tk4Qz7aa"}, {}) == ["Tk4Qz7aa"]


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ("customer:1042:balance", False),
        ("reports/2026/q1-final.pdf", False),
        ("correct-horse-battery", True),
        ("123456789:AAH4Qz7kLm2", True),
        ("dGhpcy/pcyBh4Qz7IGtleQ", True),
    ],
)
def test_a_key_in_a_query_is_a_credential_unless_it_is_a_path(value, is_secret):
    assert credentials({}, {"key": value}) == [value] * is_secret


def test_a_port_before_an_address_is_no_password():
    url, scrubber = "https://shop.example:8443?email=ana@example.com", Scrubber({})
    assert scrubber.text(url) == url
    assert scrubber.text("db://ana:8443?x@db.example") == f"db://ana:{MARK}@db.example"


def test_many_urls_get_one_note_of_each_kind(project, api):
    api.answer = lambda request: {"access_token": "Tk4Qz7issued"}
    ask = "httpx.get(f'{os.environ[\"API\"]}/{n // 2}', headers={'x-api-key': f'Tk4Qz7-{n}'})"
    write_test(project, body=f"import httpx, os\nfor n in range(6): {ask}\nagent('Hi')")
    project.record()
    assert len(project.pytest().expect("same").only["notes"]) == 2


def test_recording_one_more_test_shows_what_that_cost(project):
    write_test(project)
    project.record()
    project.write("test_more.py", (project.folder / "test_shop.py").read_text())
    assert "candidate:" not in project.pytest("--replay-record").says("1 same", "  recorded:  ").text
