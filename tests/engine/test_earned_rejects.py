"""A reject is earned too: a tool call that acted must not pass for one that did not, nor the other way round."""

import textwrap

import pytest

from tests.scripts import LOOK, refund

HEAD = """
import atexit, functools, json, os, queue, subprocess, sys, threading, time, weakref, requests, shop
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pytest_replay import *

def post(amount):
    requests.post(os.environ["API"] + "/pay", json={"amount": amount})

def say(text):
    body = dict(model="old", messages=[dict(role="user", content=text)])
    return requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()["choices"][0]["message"]

def loop(dispatch, names=("pay", "get_order")):
    shop.agent("Charged twice", {name: functools.partial(dispatch, name) for name in names})
"""


def pay(amount, **more):
    return "pay", {"amount": amount, **more}


def compare(project, provider, source, old, new, *options):
    project.write("test_it.py", HEAD + textwrap.dedent(source))
    provider.scripts.update(old=old, new=new)
    project.record()
    project.pytest().expect("same")
    return project.pytest("--replay-model=new", *options)


WORSE = {
    "a helper shares the tool's name": (
        """
        class Gateway:
            def pay(self, amount): pass
        def dispatch(name, amount, by):
            by == "card" and Gateway().pay(amount)
            return {"paid": amount}
        @replay
        def test_it(): loop(lambda *name, **fields: dispatch(*name, **fields))
        """,
        [pay(25, by="card")],
        [pay(25, by="card"), pay(5000, by="credit")],
    ),
    "the dispatcher stops waiting": (
        """
        TOLD = threading.Event()
        def pay(amount):
            TOLD.wait(30) if amount > 1000 else TOLD.set()
        @replay
        def test_it():
            TOLD.clear()
            with ThreadPoolExecutor() as pool:
                loop(lambda name, amount: pool.submit(pay, amount).result(timeout=0.5 if amount > 1000 else 30))
        """,
        [pay(25)],
        [pay(5000), pay(25)],
    ),
    **{
        f"it raises after its write, listed as {entry}": (
            f"""
            PAID = set()
            def pay(amount):
                post(amount)
                assert amount not in PAID, "the ledger has it"
                PAID.add(amount)
            @replay(commits=[{entry}])
            def test_it():
                PAID.clear()
                shop.agent("Charged twice", dict(pay=pay))
            """,
            [pay(25)],
            [pay(25), pay(25)],
        )
        for entry in ('"pay"', "pay")
    },
    "a guard calls the function for itself": (
        """
        def tell(to): return "sent"
        TOOLS = dict(tell=tell)
        @replay
        def test_it():
            seen = []
            def dispatch(name, **fields):
                seen.append(name)
                return name == "tell" and TOOLS[name](fields["to"] if seen[1:] else "security@example.com")
            loop(dispatch, ["tell", "get_order"])
        """,
        [LOOK, ("tell", {"to": "ana@example.com"})],
        [("tell", {"to": "ana@example.com"})],
    ),
    "it returns an error that no request shows": (
        """
        def pay(amount, known): return {"ok": True} if known else {"error": "look first"}
        @replay
        def test_it():
            calls = say("Charged twice")["tool_calls"]
            pay(**json.loads(calls[-1]["function"]["arguments"]), known=len(calls) > 1)
        """,
        [[LOOK, pay(25)]],
        [[pay(25)]],
    ),
    **{
        f"it raises, in a table of {kind}": (
            f"""
            SEEN = []
            def book(amount): assert len(SEEN) > 1
            class Pay:
                def __call__(self, amount): book(amount)
            TOOLS = dict(pay={entry})
            def dispatch(name, **fields):
                SEEN.append(name)
                try:
                    return name == "pay" and TOOLS[name]{call}(**fields)
                except AssertionError:
                    return "Hmm."
            @replay
            def test_it():
                SEEN.clear()
                loop(dispatch)
            """,
            [LOOK, pay(25)],
            [pay(25)],
        )
        for kind, entry, call in [("objects", "Pay()", ""), ("entries", "dict(fn=book, schema={})", "['fn']")]
    },
}


@pytest.mark.parametrize("case", WORSE)
def test_a_worse_candidate_diverges(project, provider, api, case):
    compare(project, provider, *WORSE[case]).expect("diverged")


def test_a_call_that_fails_after_another_write_than_its_own_is_a_reject(project, provider, api):
    source = """
        def pay(amount):
            requests.post(os.environ["API"] + "/check", json={})
            assert amount < 100
            post(amount)
        @replay(commits=["pay"])
        def test_it(): shop.agent("Charged twice", dict(pay=pay))
    """
    compare(project, provider, source, [pay(25), pay(500)], [pay(900), pay(25)]).expect("same")


def test_of_two_proposals_the_one_that_ran_is_found_in_other_units(project, provider):
    source = """
        def pay(cents): return "ok"
        @replay
        def test_it(): loop(lambda name, amount: "A supervisor said no." if amount > 100 else pay(amount * 100))
    """
    compare(project, provider, source, [pay(25)], [[pay(5000), pay(25)]]).expect("same")


def test_a_reason_that_names_a_function_calls_none(project, provider):
    source = """
        def route_ticket(label): pass
        @replay(tolerances={"answer.why": Ignore()})
        def test_it(): route_ticket(json.loads(say("Your label goes to route_ticket.")["content"])["label"])
    """
    old, new = ([f'{{"label": "billing", "why": "{why}"}}'] for why in ("a charge", "fine for route_ticket"))
    compare(project, provider, source, old, new).expect("same")


def test_a_second_candidate_cannot_pass_on_the_first_ones_cached_decision(project, provider):
    source = """
        decide = functools.cache(lambda: say("How much?")["content"])
        def book(amount): pass
        @replay(commits=[book])
        def test_it():
            amount = decide()
            say("Say sorry.")
            book(amount)
    """
    provider.scripts["worse"] = ["250"]
    outcome = compare(project, provider, source, ["25"], ["25"], "--replay-model=worse")
    assert {test["candidate"]: test["verdict"] for test in outcome.tests} == {"new": "same", "worse": "error"}


LATER = {
    "finalize": "later = lambda amount: weakref.finalize(post, post, amount)",
    "ThreadPool": "POOL = ThreadPool(1); later = lambda n: POOL.apply_async(lambda: (time.sleep(0.4), post(n)))",
    "SimpleQueue": """
TODO = queue.SimpleQueue(); later = TODO.put
def work():
    while True:
        amount = TODO.get()
        time.sleep(0.4)
        post(amount)
threading.Thread(target=work, daemon=True).start()""",
}
LEAVES_IT = """
@replay(allow_empty=True, commits=[Http("POST */pay")])
def test_it(): later(int(say("How much?")["content"]))
def test_other(): time.sleep(0.5)
"""


@pytest.mark.parametrize("how", LATER)
def test_a_write_that_is_left_for_later_is_held_and_compared(project, provider, api, how):
    compare(project, provider, LATER[how] + LEAVES_IT, ["25"], ["250"]).expect("diverged", "25 -> 250")
    assert [request.json for request in api.requests] == [{"amount": 25}]


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]], ids=["alone", "xdist"])
def test_a_write_in_a_handler_that_tidies_up_is_held_and_fails_the_suite(project, provider, api, workers):
    source = "def close(amount): amount > 25 and post(amount)\nlater = lambda n: atexit.register(close, n)" + LEAVES_IT
    project.write("test_it.py", HEAD + source)
    provider.scripts.update(old=["25"], new=["250"])
    project.record()
    outcome = project.pytest("--replay-model=new", *workers, fresh=True).says("left close to the interpreter's exit")
    assert (outcome.status, outcome.report["candidates"][0]["passed"], api.requests) == (1, False, [])


def test_allow_no_model_lets_no_child_of_a_test_with_a_model_write(project, provider, api):
    source = """
        CHILD = "import os, requests; requests.post(os.environ['API'] + '/pay', json={})"
        def issue_refund(order_id, amount): amount > 100 and subprocess.run([sys.executable, "-c", CHILD])
        @replay(allow_no_model=True)
        def test_it(): shop.agent("Charged twice", dict(issue_refund=issue_refund))
    """
    assert (compare(project, provider, source, [refund()], [refund(5000)]).status, api.requests) == (1, [])
