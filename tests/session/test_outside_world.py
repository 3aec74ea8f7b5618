"""HTTP writes and email: sent once, and never again."""

import json
import socket
import threading

import pytest

from tests.scripts import LOOK, NO_MODEL, email, refund, write_test
from tests.servers import Raw, Server

CLIENTS = """
    import asyncio, http.client, json, os, smtplib, threading, urllib.parse, urllib.request
    from concurrent.futures import ThreadPoolExecutor
    import aiohttp, botocore.awsrequest, botocore.httpsession, httpx, httpx2, pytest, requests, urllib3
    from pytest_replay import replay
    from shop import agent

    API = os.environ["API"]
    HTTPX, HTTPX2 = httpx.Client(), httpx2.Client()

    async def by_aiohttp(url, body):
        async with aiohttp.ClientSession(raise_for_status=True) as session, session.post(url, json=body) as reply:
            return await reply.json()

    async def by_async_httpx(url, body):
        async with httpx2.AsyncClient(verify=False) as client:
            return (await client.post(url, json=body)).json()

    def by_botocore(url, body):
        request = botocore.awsrequest.AWSRequest("POST", url, data=json.dumps(body)).prepare()
        return json.loads(botocore.httpsession.URLLib3Session().send(request).content)

    def by_smtplib(url, body):
        with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"]), "localhost") as server:
            server.sendmail("shop@example.com", ["ana@example.com"], f"Subject: {url[len(API):]}\\n\\n{body}")
        return {"ok": True}

    SENDERS = {
        "httpx": lambda url, body: HTTPX.post(url, json=body).json(),
        "httpx2": lambda url, body: HTTPX2.post(url, json=body).json(),
        "async-httpx2": lambda url, body: asyncio.run(by_async_httpx(url, body)),
        "requests": lambda url, body: requests.post(url, data=body).json(),
        "urllib3": lambda url, body: urllib3.request("POST", url, json=body).json(),
        "urllib": lambda url, body: json.load(urllib.request.urlopen(url, json.dumps(body).encode())),
        "aiohttp": lambda url, body: asyncio.run(by_aiohttp(url, body)),
        "botocore": by_botocore,
        "smtplib": by_smtplib,
    }

    def everywhere(path, body):
        for name, send in SENDERS.items():
            assert isinstance(send(f"{API}/{name}/{path}", body), dict)

    @pytest.fixture
    def later():
        jobs = []
        yield jobs
        for path, body in jobs:
            everywhere(f"teardown/{path}", body)

    @replay(record_runs=5, runs=10, max_divergence=0.95)
    def test_refund(later):
        async def from_a_task(path, body):
            await asyncio.create_task(by_aiohttp(f"{API}/task/{path}", body))

        def tool(path):
            def run(**body):
                everywhere(f"direct/{path}", body)
                with ThreadPoolExecutor() as pool:
                    pool.submit(everywhere, f"thread/{path}", body).result()
                asyncio.run(from_a_task(path, body))
                later.append((path, body))
            return run

        agent("Hi", tools={"issue_refund": tool("refunds"), "close_account": tool("closures")})
"""


def test_each_write_is_sent_once_by_five_recorded_runs_and_never_by_comparisons(project, provider, api, mail):
    provider.scripts |= {"old": [refund()], "more": [refund(250)], "twice": [refund(), refund()]}
    provider.scripts["elsewhere"] = [("close_account", {"id": 7})]
    project.write("test_clients.py", CLIENTS)

    project.record()

    paths = [request.path for request in api.requests]
    assert len(paths) == len(set(paths)) == 8 * 3 + 1
    assert len(mail.envelopes) == 3
    outcome = project.pytest("--replay-model=more", "--replay-model=twice", "--replay-model=elsewhere")
    assert [test["runs"] for test in outcome.expect("diverged", "got an invented reply").tests] == [10, 10, 10]
    assert sum(each["path"] == "body.amount" for each in outcome.tests[0]["differences"]) == 8 * 2 + 1
    project.pytest().expect("same")
    assert (len(api.requests), len(mail.envelopes)) == (len(paths), 3)


def with_tool(project, marker, *lines, fixtures=""):
    """The agent's refund tool is `lines`."""
    tool = ["def tool(order_id, amount):", *(f"    {line}" for line in lines)]
    head = ["import httpx, os, requests", 'API = os.environ["API"]']
    write_test(project, marker, "\n".join([*head, *tool, 'agent("Hi", tools={"issue_refund": tool})']), fixtures)


POST = 'reply = httpx.post(API + "/v1/refunds", json={"order": order_id, "amount": amount})'
REFUNDS = 'Http("POST */v1/refunds", name="refund")'


@pytest.mark.parametrize("tolerances", ["{}", '{"refund.body.order": Ignore()}'])
def test_a_refusal_in_the_golden_is_not_given_to_a_different_write(project, provider, api, tolerances):
    api.answer = lambda request: Raw(400 if request.json["order"] == "9" else 200)
    provider.scripts |= {"old": [refund(order_id="9")], "new": [refund()]}
    with_tool(project, f"commits=[{REFUNDS}], allow_empty=True, tolerances={tolerances}", POST)
    project.record().says("status 400")
    project.pytest("--replay-live").expect("same")
    outcome = project.pytest("--replay-model=new").expect("diverged")
    assert (outcome.differences, outcome.only["rejects"]) == ([("extra", "refund", None)], [])


def test_an_unsent_write_gets_the_best_reply_that_there_is(project, provider, api):
    api.answer = lambda request: {"id": request.json["amount"]}
    provider.scripts |= {"old": [refund(10), refund(20)], "new": [refund(10.01), refund(99)]}
    tolerances = 'tolerances={"*.body.amount": Within(abs=0.01)}'
    with_tool(project, f"commits=[{REFUNDS}], {tolerances}", POST, "return reply.json()")
    project.record()

    def results():
        project.pytest("--replay-model=new").expect("diverged")
        return [json.loads(m["content"]) for m in provider.requests[-1].json["messages"] if m["role"] == "tool"]

    assert results() == [{"id": 10}, {"id": 20}]
    project.edit("test_shop.py", 'name="refund"', 'reply=lambda sent: {"mine": sent["body"]["amount"]}')
    assert results() == [{"id": 10}, {"mine": 99}]
    assert (project.folder / ".replay/new/test_shop/test_refund.jsonl").read_text().count('"invented": true') == 1


def test_reads_come_from_the_golden_and_new_ones_are_sent(project, provider, api):
    api.answer = lambda request: Raw(content=b'{ "total" : 25.00 }')
    provider.scripts |= {"old": [refund()], "new": [refund(order_id="7"), refund()]}
    reads = [
        'text = requests.get(f"{API}/orders", params={"id": order_id}).text',
        'httpx.post(API + "/graphql", json={"query": "query Q { order(id: %s) { total } }" % order_id})',
        'httpx.post(API + "/search", json={"q": order_id})',
        "return text",
    ]
    with_tool(project, 'reads=[Http("POST */search")]', *reads)
    project.record().says('commits=["issue_refund"]')
    api.requests.clear()

    project.pytest().expect("same")
    assert api.requests == []
    project.pytest("--replay-model=new").expect("diverged")
    assert [request.path for request in api.requests] == ["/orders?id=7", "/graphql", "/search"]
    project.edit("test_shop.py", '{"id": order_id}', '{"id": order_id, "full": 1}')
    project.pytest().expect("stale", "GET http://localhost/orders is not in the cassette", '+   "full": "1"')


def test_a_new_write_outside_any_commit_is_an_error_that_asks_what_it_is(project, provider, api):
    provider.scripts |= {"old": [refund()], "new": [refund(99)]}
    with_tool(project, "commits=[Answer()]", 'httpx.post(API + "/v1/quote", json={"amount": amount})')
    project.record()
    project.pytest("--replay-live").expect("same")
    project.pytest("--replay-model=new").expect("error", 'reads=[Http("POST */v1/quote")]')
    project.edit("test_shop.py", "Answer()", '"issue_refund"')
    project.pytest("--replay-model=new").expect("diverged")
    assert len(api.requests) == 1


def test_a_write_inside_a_commit_function_needs_no_entry_of_its_own(project, provider, api):
    provider.scripts["new"] = [LOOK, refund(99), email()]
    project.edit("shop.py", 'CALLS.append(("issue_refund", amount))', 'httpx.post(os.environ["API"], json=amount)')
    project.edit("shop.py", "import json", "import json, httpx")
    write_test(project)
    project.record()
    assert project.pytest("--replay-model=new").differences == [("changed", "issue_refund", "amount")]
    assert len(api.requests) == 1


def test_passthrough_hosts_and_matched_headers(project, api):
    with Server() as database:
        project.ini(f"replay_passthrough = 127.0.0.1:{database.server_port}", "replay_match_headers = X-Tenant")
        project.env["TENANT"] = "a"
        lines = [f'httpx.put("{database.url}/doc")', 'httpx.get(API, headers={"x-tenant": os.environ["TENANT"]})']
        with_tool(project, "", *lines)
        project.record()
        project.pytest().expect("same")
        assert (len(database.requests), "/doc" in project.written()) == (2, False)
        project.env["TENANT"] = "b"
        project.pytest().expect("stale", '"x-tenant": "b"')


def test_a_read_that_could_not_connect_fails_the_same_way_offline(project, api):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
    body = f"""import aiohttp, asyncio, httpx, requests, urllib.request
async def by_aiohttp(url):
    async with aiohttp.request("GET", url): pass
pytest.raises(httpx.ConnectError, httpx.get, "{url}/a")
pytest.raises(requests.ConnectionError, requests.get, "{url}/b")
pytest.raises(urllib.error.URLError, urllib.request.urlopen, "{url}/c")
pytest.raises(aiohttp.ClientConnectorError, asyncio.run, by_aiohttp("{url}/d"))
agent("Hi")"""
    write_test(project, body=body)
    project.record()
    project.pytest().expect("same")


def test_redirects_binary_bodies_and_a_real_aws_client_replay(project, api):
    def answer(request):
        if request.path == "/old":
            return Raw(302, b"", {"location": "/file"})
        return Raw(200, b"" if request.method == "DELETE" else b"\xff\x00")

    api.answer = answer
    body = """import boto3, io, os, requests, urllib.request
API = os.environ["API"]
assert requests.get(API + "/old").content == urllib.request.urlopen(API + "/old").read() == b"\\xff\\x00"
requests.post(API + "/upload", files={"scan": ("a.txt", b"text")}, data={"kind": "id"})
s3 = boto3.client("s3", endpoint_url=API, region_name="us-east-1", aws_access_key_id="a", aws_secret_access_key="b")
assert s3.get_object(Bucket="b", Key="k")["Body"].read() == b"\\xff\\x00"
assert s3.head_object(Bucket="b", Key="k")["ContentLength"] == 2
s3.delete_object(Bucket="b", Key="k")
agent("Hi")"""
    write_test(project, "", body)
    project.record().says('Http("DELETE */b/k")')
    api.requests.clear()
    project.pytest().expect("same")
    project.edit("test_shop.py", 'delete_object(Bucket="b", Key="k")', 'delete_object(Bucket="b", Key="other")')
    project.pytest().expect("diverged", "http://localhost/b/other")
    assert api.requests == []
    assert '{"kind": "id", "scan": {"filename": "a.txt", "content": "text"}}' in project.written()


def test_an_email_is_read_into_fields_on_a_connection_older_than_the_test(project, provider, mail):
    provider.scripts |= {"old": [email()], "new": [email(to="bo@example.com", body="Grüße\n.\nShop")]}
    project.write(
        "test_mail.py",
        """
        import os, smtplib, pytest
        from email.message import EmailMessage
        from pytest_replay import Email, replay
        from shop import agent

        @pytest.fixture(scope="module")
        def server():
            with smtplib.SMTP("127.0.0.1", int(os.environ["SMTP_PORT"]), "localhost") as server:
                yield server

        @replay(commits=[Email()])
        def test_mail(server):
            def send(to, body):
                message = EmailMessage()
                message["From"], message["To"], message["Subject"] = "Shop <shop@example.com>", to, "Rückgabe"
                message["Bcc"] = "gone@refused.example"
                message.set_content(body)
                return list(server.send_message(message))
            agent("Hi", tools={"send_email": send})
        """,
    )
    project.record().says("550 No such user")
    project.pytest().expect("same")
    outcome = project.pytest("--replay-model=new").expect("diverged")
    assert {each["path"]: each["candidate"] for each in outcome.only["differences"]} == {
        "to.0": "bo@example.com",
        "body": "Grüße\n.\nShop",
    }
    assert '"from": "shop@example.com", "to": ["ana@example.com"], "subject": "Rückgabe"' in project.written()
    assert len(mail.envelopes) == 1


def test_other_sockets_are_loopback_only_once_a_golden_exists(project):
    """127.0.0.2 stands for the outside."""
    project.write(
        "conftest.py",
        """
        from pytest_replay.session import session
        session.is_loopback = lambda host: host == "127.0.0.1"
        """,
    )
    with Server("127.0.0.2") as outside:
        body = f"""import contextlib, socket
with contextlib.suppress(OSError), socket.create_connection({outside.server_address}) as raw:
    raw.sendall(b"DELETE /all HTTP/1.0\\r\\n\\r\\n")
    raw.recv(1)
agent("Hi")"""
        write_test(project, body=body)
        project.record().says("later runs will refuse it")
        for mode in ([], ["--replay-live"]):
            project.pytest(*mode).expect("error", "replay_passthrough = 127.0.0.2")
        assert len(outside.requests) == 1
        project.ini("replay_passthrough = 127.0.0.2")
        project.pytest().expect("same")
        assert len(outside.requests) == 2


def test_work_that_a_test_leaves_running_does_not_slip_out(project, api):
    project.write(
        "test_late.py",
        """
        import asyncio, os, threading, httpx, pytest
        from pytest_replay import replay
        from shop import agent

        API, go, LEFT, STATUS = os.environ["API"], threading.Event(), [], []

        def post_late():
            go.wait()
            STATUS.append(httpx.post(API + "/late").status_code)

        @pytest.fixture(scope="module")
        def loop():
            loop = asyncio.new_event_loop()
            yield loop
            loop.close()

        async def late_task():
            post_late()

        @replay(record_runs=2)
        def test_leaves_work(loop):
            agent("Hi")
            threading.Timer(0.05, httpx.post, [API + "/soon"]).start()
            LEFT.append(threading.Thread(target=post_late, daemon=True))
            LEFT[-1].start()
            LEFT.append(loop.create_task(late_task()))

        def test_unmarked(loop):
            go.set()
            for each in LEFT:
                each.join() if isinstance(each, threading.Thread) else loop.run_until_complete(each)
            assert STATUS == [400] * 4
            assert httpx.post(API + "/mine").status_code == 200
        """,
    )
    project.ini("replay_passthrough = post_late late_task")  # or leaving them would be an error
    project.record().says("2 passed", 'Http("POST */soon")')
    project.pytest().expect("same", "2 passed")
    assert [request.path for request in api.requests] == ["/soon", "/mine", "/mine"]


def test_in_process_transports_are_the_tests_own_code(project):
    body = """import httpx
seen = []
httpx.Client(transport=httpx.MockTransport(lambda r: seen.append(r) or httpx.Response(200))).post("http://app/x")
assert seen
agent("Hi")"""
    write_test(project, "", body)
    project.record().says('commits=["issue_refund", "send_email"]')
    project.pytest().expect("same")


def test_xmlrpc_and_an_applications_own_rpc_and_logs_are_ordinary_writes(project, provider, api):
    done = b"<methodResponse><params><param><value>ok</value></param></params></methodResponse>"
    api.answer = lambda request: Raw(content=done, headers={"x-page": "2"})
    provider.scripts |= {"old": [refund()], "new": [refund(99)]}
    project.ini("replay_keep_headers = X-Page")
    lines = [
        "import http.client, xmlrpc.client",
        'assert xmlrpc.client.ServerProxy(API + "/RPC2").refund(amount) == "ok"',
        "connection = http.client.HTTPConnection(API[7:])",
        "for _ in range(2):",
        '    connection.request("PUT", "/chunks", iter([b"{\\"amount\\": ", b"%d}" % amount]))',
        "    connection.getresponse().read()",
        'httpx.post(API + "/rpc", json={"jsonrpc": "2.0", "method": "subscriptions/cancel", "params": [amount]})',
        'return httpx.post(API + "/v1/logs", json={"resource": amount}).headers["x-page"]',
    ]
    with_tool(project, 'commits=[Http("* *")]', *lines)
    project.record()
    project.pytest().expect("same")
    paths = [path for _, _, path in project.pytest("--replay-model=new").differences]
    assert paths == ["body", "body.amount", "body.amount", "body.params.0", "body.resource"]
    assert len(api.requests) == 5


def test_a_timeout_replays_as_a_timeout(project, api):
    over = threading.Event()
    api.answer = lambda request: over.wait(30)
    body = """import aiohttp, asyncio, httpx, os, requests, urllib.request
async def by_aiohttp(url):
    async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(0.05)): pass
API = os.environ["API"]
pytest.raises(httpx.ReadTimeout, httpx.get, API + "/a", timeout=httpx.Timeout(5, read=0.05))
pytest.raises(requests.ReadTimeout, requests.get, API + "/b", timeout=(5, 0.05))
pytest.raises(TimeoutError, urllib.request.urlopen, API + "/c", timeout=0.2)
pytest.raises(TimeoutError, asyncio.run, by_aiohttp(API + "/d"))
agent("Hi")"""
    write_test(project, body=body)
    project.record()
    over.set()
    project.pytest().expect("same")


def test_a_queues_worker_is_guarded_for_a_marked_tests_items_and_free_for_others(project, api):
    project.write(
        "test_outbox.py",
        """
        import os, queue, threading, time, httpx
        from pytest_replay import replay
        from shop import agent

        OLD, LAZY = queue.Queue(), queue.Queue()

        def work(outbox):
            while True:
                path = outbox.get()
                time.sleep(0.3)
                httpx.post(os.environ["API"] + path)
                outbox.task_done()

        threading.Thread(target=work, args=[OLD], daemon=True).start()

        @replay
        def test_marked():
            agent("Hi")
            threading.Thread(target=work, args=[LAZY], daemon=True).start()
            LAZY.put("/lazy")
            LAZY.join()
            OLD.put("/old")

        def test_unmarked():
            for outbox in (OLD, LAZY):
                outbox.put("/unmarked")
                outbox.join()
        """,
    )
    project.record().says('Http("POST */old")')
    project.pytest().expect("same")
    assert [request.path for request in api.requests] == ["/lazy", "/old", *["/unmarked"] * 4]


def test_the_line_to_paste_keeps_a_graphql_query_a_read(project, api):
    post = 'httpx.post(os.environ["API"] + "/graphql", json={"query": text})'
    body = f'import httpx\nfor text in ("{{ a }}", "mutation {{ b }}"): {post}\nassert len(replay_run.commits) == 1'
    write_test(project, NO_MODEL, body, "replay_run")
    line = project.record().text.partition("to paste into the marker: ")[2].partition("\n")[0]
    write_test(project, f"{line}, {NO_MODEL}", body, "replay_run")
    project.pytest().expect("same")
