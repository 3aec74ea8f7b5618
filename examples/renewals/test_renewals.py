import asyncio
from contextlib import aclosing

from renewals import Consumer, open_database

from pytest_replay import Http, replay


@replay(commits=[Http("POST */v1/invoices", name="invoice")])
def test_renewal_log(replay_run, payments_url, tmp_path, request):
    db = open_database(tmp_path / "contracts.db")
    request.addfinalizer(db.close)
    replay_run.watch("contracts", lambda: db.execute("select * from contracts"), key="customer")

    async def consume():
        consumer = Consumer(db, payments_url, on_refusal=lambda reason: replay_run.reject("discount", reason))
        async with aclosing(consumer), asyncio.TaskGroup() as tasks:
            async for event in replay_run.events("../../corpora/renewals.jsonl"):
                tasks.create_task(consumer.handle(event))

    asyncio.run(consume())

    assert len(db.execute("select * from contracts").fetchall()) == 10
