"""Which tool calls are commits under a bare marker."""

import pytest

from pytest_replay.contract.marker import Contract
from pytest_replay.contract.tools import is_commit_call

LOOK_UPS = """
get_order getOrder web_search GoogleSearch mcp__shop__list_orders slack_list_channels order_lookup file_read
get_refund_status list_transfers get_terms_and_conditions search_flights_and_hotels final_answer transfer_to_billing
transfer_back_to_triage handoff_to_sales
""".split()
COMMITS = """
issue_refund find_and_replace get_or_create_customer search_and_book mark_as_read add_to_list read_write_file
update_search_index reindex_search refresh_view check_in final_result transfer_to_human_agents mailing_list_subscribe
""".split()


@pytest.mark.parametrize("name", [*LOOK_UPS, *COMMITS])
def test_by_name(name):
    assert is_commit_call(name, {}, Contract()) == (name in COMMITS)


@pytest.mark.parametrize(
    ("name", "fields", "is_commit"),
    [
        ("transfer_to_savings", {"amount": 250}, True),
        ("transfer_to_agent", {"agent_name": "billing"}, False),
        ("query_database", {"sql": "select * from orders"}, False),
        ("query_database", {"sql": "DELETE FROM orders"}, True),
        ("query_database", {"sql": "select 1; update orders set paid = 1"}, True),
        ("query_database", {"sql": "UPDATE orders o SET total = 0"}, True),
        ("query_database", {"sql": "-- tidy up\nDELETE FROM orders"}, True),
        ("query_database", {"sql": "INSERT OR REPLACE INTO orders VALUES (1)"}, True),
        ("query_database", {"sql": "TRUNCATE orders"}, True),
        ("web_search", {"q": "truncate a string"}, False),
        ("web_search", {"q": "update my tv set at home"}, False),
        ("web_search", {"q": "how to delete from a table"}, False),
    ],
)
def test_by_arguments(name, fields, is_commit):
    assert is_commit_call(name, fields, Contract()) == is_commit


def test_the_marker_wins_over_what_was_seen():
    assert is_commit_call("get_quote", {}, Contract(), wrote=True)
    assert not is_commit_call("get_quote", {}, Contract(reads=("get_*",)), wrote=True)
