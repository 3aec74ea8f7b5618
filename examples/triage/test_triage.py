from contextlib import closing

from triage import Shop, handle

from pytest_replay import replay


@replay(commits=[Shop.refund, Shop.cancel], corpus="../../corpora/tickets.csv", allow_empty=True)
def test_ticket(replay_case, tmp_path):
    shop = Shop(tmp_path / "shop.db")
    with closing(shop.db):
        shop.add_order(replay_case["order"], float(replay_case["total"]), replay_case["status"])

        action = handle(shop, replay_case["order"], replay_case["text"])

        [(refunds,)] = shop.db.execute("select count(*) from refunds")
        assert refunds == (action == "refund")
