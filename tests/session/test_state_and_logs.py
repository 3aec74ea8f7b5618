"""watch, events, corpora and volatile values."""

import json
import re
import textwrap

import pytest

from tests.scripts import refund, write_test

HEAD = "import asyncio, datetime, os, queue, sqlite3, threading, uuid, httpx, pytest\n"
HEAD += "from pytest_replay import *\nfrom shop import *\n"


def write(project, text):
    project.write("test_it.py", HEAD + textwrap.dedent(text))


DATABASES = {
    "sqlite3": """
        @pytest.fixture
        def run(replay_run, tmp_path):
            db = sqlite3.connect(tmp_path / "db")
            db.row_factory = sqlite3.Row
            db.execute("create table orders (id, status, refunded)")
            replay_run.watch("orders", lambda: db.execute("select * from orders"))
            def run(sql, keep=True):
                db.execute(sql)
                db.commit() if keep else db.rollback()
            yield run
            db.close()
    """,
    "sqlalchemy": """
        import sqlalchemy as sa
        from sqlalchemy import orm

        class Base(orm.DeclarativeBase): pass

        class Order(Base):
            __tablename__ = "orders"
            id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
            status: orm.Mapped[str]
            refunded: orm.Mapped[int]

        @pytest.fixture
        def run(replay_run, tmp_path):
            engine = sa.create_engine(f"sqlite:///{tmp_path}/db")
            Base.metadata.create_all(engine)
            def read():
                with engine.connect() as connection:
                    return connection.execute(sa.select(Order.__table__)).mappings().all()
            replay_run.watch("orders", read)
            def run(sql, keep=True):
                with orm.Session(engine) as session:
                    session.execute(sa.text(sql))
                    session.commit() if keep else session.rollback()
            return run
    """,
}
WATCHED = """
        @pytest.fixture
        def seeded(run):
            run("insert into orders values (1, 'paid', 0), (2, 'paid', 0), (3, 'draft', 0)")

        @replay(commits=[])
        def test_it(run, seeded):
            def refund(order_id, amount):
                run(f"update orders set refunded = {amount} where id = {order_id}", keep=amount < 100)
            agent("Hi", tools={"issue_refund": refund})
            run("delete from orders where id = 3")
"""


@pytest.mark.parametrize("database", DATABASES)
def test_rows_are_reported_by_table_key_and_column_and_a_rollback_is_no_commit(project, provider, database):
    provider.scripts |= {"old": [refund(25, 1)], "rolled-back": [refund(500, 2), refund(25, 1)], "new": [refund(30, 1)]}
    write(project, DATABASES[database] + WATCHED)
    project.record()
    assert re.findall(r'"op": "(\w+)"', project.written()) == ["update", "delete"]

    outcome = project.pytest("--replay-model=rolled-back", "--replay-model=new")

    assert [test["verdict"] for test in outcome.tests] == ["same", "diverged"]
    outcome.says("changed  orders[id=1].row.refunded   25 -> 30")


def test_a_new_watch_is_stale_until_filled_in_and_a_bad_one_says_why(project):
    write_test(project, fixtures="replay_run")
    project.record()
    watch = 'rows = []\nreplay_run.watch("t", lambda: rows)\nagent("Charged twice")\nrows.append(%s)'
    write_test(project, body=watch % "(1, 2)", fixtures="replay_run")
    project.pytest().expect("error", "read() must give mappings")
    write_test(project, body=watch % '{"id": 1}', fixtures="replay_run")
    project.follow(project.pytest().expect("stale", "without watching t")).expect("recorded")
    project.pytest().expect("same")


CONSUMERS = """
    from openai import AsyncOpenAI

    pytestmark = replay(commits=[issue_refund], max_event_divergence=float(os.environ.get("SHARE", 0)))

    @pytest.fixture
    def handle():
        client = AsyncOpenAI()
        async def handle(event):
            messages = [{"role": "user", "content": event["n"]}]
            reply = await client.chat.completions.create(model="old", messages=messages)
            await asyncio.to_thread(issue_refund, "1042", int(reply.choices[0].message.content))
        return handle

    async def test_tasks(replay_run, handle):
        await asyncio.gather(*[asyncio.create_task(handle(e)) async for e in replay_run.events("log.csv")])

    async def test_gathered(replay_run, handle):
        await asyncio.gather(*(handle(event) for event in replay_run.events("log.csv")))

    async def test_workers(replay_run, handle):
        todo = asyncio.Queue()
        for event in replay_run.events("log.csv"):
            todo.put_nowait(event)
        async def work():
            while not todo.empty():
                with replay_run.event(event := todo.get_nowait()):
                    await handle(event)
        await asyncio.gather(*(work() for _ in range(8)))
"""


def test_one_changed_decision_among_200_is_reported_against_its_event(project, provider):
    def deciding(changed):
        return lambda request: "1" if request.json["messages"][0]["content"] == changed else "0"

    provider.scripts |= {"old": deciding(None), "new": deciding("137")}
    project.write("log.csv", "id,n\n" + "".join(f"e{n},{n}\n" for n in range(200)))
    write(project, CONSUMERS)
    project.record()

    outcome = project.pytest("--replay-model=new").expect("diverged", "1 of 200 events differed; the first is e137")

    for test in outcome.tests:
        assert [(each["event"], each["path"]) for each in test["differences"]] == [("e137", "amount")]
        assert (test["first_event"], test["stage"]) == ("e137", "proposer")
    project.env["SHARE"] = "0.005"
    project.pytest("--replay-from=.replay", "-k", "workers").expect("same")


SEQUENTIAL = """
    def source():
        print("called", file=open("calls", "a"), flush=True)
        return [{"id": "a"}, {"id": "b"}, {"id": "a"}, {"text": "no key"}]

    @replay(commits=[], record_runs=2)
    def test_it(replay_run):
        for event in replay_run.events(os.environ.get("FILE", source)):
            replay_run.commit("decision", made=agent(str(event), tools={}))
"""


def test_each_event_may_match_any_golden_run_and_a_callable_is_called_once(project, provider):
    words = iter("aaaa bbbb abba cacc".replace(" ", ""))
    provider.scripts["old"] = lambda request: next(words)
    write(project, SEQUENTIAL)
    project.record()
    project.pytest("--replay-live").expect("same")
    assert project.pytest("--replay-live").only["differing_events"] == ["a", "a (delivery 2)", "#4"]
    project.pytest().expect("same")
    assert (project.folder / "calls").read_text() == "called\n"


def test_an_edited_log_is_stale_and_one_saved_differently_is_not(project, provider):
    provider.scripts["old"] = ["ok"]
    project.env["FILE"] = "log.csv"
    project.write("log.csv", "id,name\n007,Zoë\n")
    write(project, SEQUENTIAL)
    project.record()
    (project.folder / "log.csv").write_bytes("ID;Name\r\n007;Zoë\r\n\r\n".encode("cp1252"))
    project.pytest().expect("same")
    project.write("log.csv", "id,name\n007,Zoe\n")
    provider.requests.clear()
    for mode in ([], ["--replay-changed"]):
        project.pytest(*mode).expect("stale", "log.csv has changed", "--replay-rerecord")
    assert provider.requests == []
    project.write("log.csv", 'id,name\n007,"Zoe\n')
    project.pytest().expect("error", "log.csv:2:")


@pytest.mark.parametrize("key", ["id", "name"])
def test_a_case_keeps_its_cassette_when_rows_are_added_or_reordered(project, key):
    rows = [{key: name, "text": f"Ticket {name}"} for name in "abc"]
    project.write("cases.json", json.dumps(rows[:2]))
    write(
        project, '@replay(corpus="cases.json", record_runs=2)\ndef test_it(replay_case): agent(replay_case.pop("text"))'
    )
    before = project.record().verdicts
    project.write("cases.json", json.dumps(rows[::-1]))

    after = project.pytest().verdicts

    assert ([after.pop(name) for name in before], list(after.values())) == (["same", "same"], ["unrecorded"])
    project.write("cases.json", json.dumps(rows + rows))
    assert project.pytest().says("cases.json: cases 1 and 4").status == pytest.ExitCode.INTERRUPTED


ANA, BO = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
TICKETS = f"""
    def assign(ticket, customer, at): return "assigned"

    TOOLS = {{
        "create_ticket": lambda title: httpx.put(f"{{os.environ['API']}}/t/{{(id := uuid.uuid4())}}") and str(id),
        "find_customer": lambda name: {{"ana": "{ANA}", "bo": "{BO}"}}[name],
        "assign": lambda **given: assign(**given, at=datetime.datetime.now()),
    }}

    @replay(commits=[assign, Http("PUT */t/*")], volatile=[UUID, TIMESTAMP])
    def test_it():
        agent(f"It is {{datetime.datetime.now().isoformat()}}", tools=TOOLS)
"""


def ticket_model(title, name, made_up=None):
    def turn(request):
        results = [json.loads(m["content"]) for m in request.json["messages"] if m["role"] == "tool"]
        if len(results) == 2:
            return "assign", {"ticket": made_up or results[0], "customer": results[1]}
        return [("create_ticket", {"title": title}), ("find_customer", {"name": name}), None, "Done."][len(results)]

    return turn


def test_a_fresh_id_is_echoed_offline_and_another_customers_id_diverges(project, provider, api):
    provider.scripts |= {"old": ticket_model("Help", "ana"), "reworded": ticket_model("Other words", "ana")}
    provider.scripts |= {"other": ticket_model("Help", "bo"), "made-up": ticket_model("Help", "ana", BO)}
    write(project, TICKETS)
    project.record()

    project.pytest().expect("same")
    outcome = project.pytest("--replay-model=reworded", "--replay-model=other", "--replay-model=made-up")

    assert [[each["path"] for each in test["differences"]] for test in outcome.tests] == [[], ["customer"], ["ticket"]]
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    ("text", "line"), [("uuid.uuid4()", "volatile=[UUID]"), ("datetime.datetime.now()", "volatile=[TIMESTAMP]")]
)
def test_a_test_that_is_stale_only_for_a_fresh_value_gives_the_line_to_add(project, text, line):
    write(project, f"@replay()\ndef test_it(): agent(f'Request {{{text}}}')")
    project.record()
    project.pytest().expect("stale", line)
    project.edit("test_it.py", "@replay()", f"@replay({line})")
    project.pytest().expect("same")


def test_frozen_time_works(project):
    write(
        project,
        """
        import freezegun, time_machine

        pytestmark = replay(commits=[issue_refund], record_runs=2)

        def run():
            agent(f"It is {datetime.datetime.now()}")
            issue_refund("1042", datetime.datetime.now())

        @pytest.fixture
        def frozen():
            with freezegun.freeze_time("2020-02-02"):
                yield

        def test_freezegun(frozen): run()

        @time_machine.travel(datetime.datetime(2020, 2, 2), tick=False)
        def test_time_machine(): run()
        """,
    )
    project.record()
    project.pytest().expect("same")
    assert project.written().count('"amount": "2020-02-02T00:00:00"') == 8


@pytest.mark.parametrize("ids", [[ANA, BO], "[str(uuid.uuid4()) for _ in range(2)]"], ids=["constant", "seeded"])
def test_an_id_that_only_the_code_looks_up_is_not_taken_for_a_fresh_one(project, provider, ids):
    provider.scripts |= {"old": ["0"], "new": ["1"]}
    write(
        project,
        f"""
        @replay(commits=[], volatile=[UUID])
        def test_it(replay_run):
            customers = {ids}
            replay_run.commit("pay", customer=customers[int(agent("Who?"))], attempt=uuid.uuid4())
        """,
    )
    project.record()
    project.pytest("--replay-live").expect("same")
    assert project.pytest("--replay-model=new").differences == [("changed", "pay", "customer")]


def test_a_fresh_value_in_a_commit_gets_the_line_to_add(project):
    write(project, '@replay()\ndef test_it(replay_run): replay_run.commit("log", id=uuid.uuid4(), said=agent("Hi"))')
    project.record()
    project.pytest().expect("diverged", "volatile=[UUID]")
    project.edit("test_it.py", "@replay()", "@replay(volatile=[UUID])")
    project.pytest().expect("same")


def test_a_batch_keeps_its_events_apart_and_a_log_that_was_not_stored_is_an_error(project, provider):
    provider.scripts["old"] = lambda request: "stop" if "'e1'" in request.json["messages"][1]["content"] else "go"
    provider.scripts |= {"early": ["stop"], "never": ["go"]}
    write(
        project,
        """
        @replay(commits=[Answer()])
        async def test_it(replay_run):
            async def handle(event):
                return agent(str(event))

            batch = []
            for event in replay_run.events(lambda: ({"id": f"e{n}"} for n in range(9))):
                batch.append(event)
                if len(batch) == 2 and "stop" in await asyncio.gather(*map(handle, batch)):
                    break
        """,
    )
    project.record()
    assert project.pytest("--replay-model=early").only["differing_events"] == ["e0"]
    project.pytest("--replay-model=never").expect("error", "past the point where the golden stopped")
