"""A marked test imports no library that the application has not, and guards each one that it does."""

from tests.scripts import write_test

HEAVY = ("litellm", "vcr", "deepdiff", "aiohttp", "botocore", "requests", "urllib3", "httpx", "httpx2", "rapidfuzz")


def test_an_offline_run_imports_nothing_heavy(project, provider):
    project.write(
        "test_shop.py",
        """
        import json, os, urllib.request
        from pytest_replay import replay

        @replay
        def test_ask():
            body = json.dumps({"model": "old", "messages": [{"role": "user", "content": "Hello"}]}).encode()
            urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
        """,
    )
    provider.scripts["old"] = ["Hello to you."]
    project.record()
    project.write(
        "conftest.py",
        f"""
        import sys

        def pytest_unconfigure():
            print("imported:", [name for name in {HEAVY} if name in sys.modules])
        """,
    )
    project.pytest(fresh=True).expect("same", "imported: []")


def test_a_library_imported_in_the_middle_of_a_test_is_guarded(project, api):
    project.write(
        "test_late.py",
        """
        import asyncio, http.client, importlib, os, queue, smtplib, socket, subprocess, sys, threading, uuid
        from concurrent.futures import ThreadPoolExecutor
        from unittest import mock
        import pytest
        from pytest_replay import replay

        URL = os.environ["API"] + "/pay"
        sys.modules["grpc"] = mock.MagicMock()  # as suites do with a library that they lack

        def standard():
            owners = (http.client.HTTPConnection, http.client.HTTPSConnection, smtplib.SMTP, socket, socket.socket,
                      subprocess.Popen, threading.Thread, ThreadPoolExecutor, asyncio.BaseEventLoop, queue.Queue,
                      uuid.UUID)
            return [{name: each for name, each in vars(owner).items() if callable(each)} for owner in owners]

        STANDARD = standard()

        @replay(allow_no_model=True)
        def test_aiohttp():
            assert "aiohttp" not in sys.modules

            async def pay():
                import aiohttp
                async with aiohttp.ClientSession() as session:
                    await session.post(URL)

            asyncio.run(pay())

        @replay(allow_no_model=True)
        def test_requests_in_a_thread():
            assert "urllib3" not in sys.modules
            asyncio.run(asyncio.to_thread(lambda: __import__("requests").post(URL)))

        @replay(allow_no_model=True)
        @pytest.mark.parametrize("time", ["first", "again"])
        def test_dropped_afterwards(time):
            assert "httpx" not in sys.modules
            with mock.patch.dict(sys.modules):
                import httpx
                httpx.post(URL)

        @replay(allow_no_model=True)
        def test_dropped_in_the_middle():
            copies = []
            for _ in range(2):
                with mock.patch.dict(sys.modules):
                    copies.append(importlib.import_module("httpx"))
            for httpx in copies:
                httpx.post(URL)

        @pytest.fixture(scope="module")
        def wider():
            import httpx
            return httpx

        @replay(allow_no_model=True)
        def test_by_a_wider_fixture(wider):
            wider.post(URL)

        @pytest.fixture
        def client():
            import ollama
            return ollama.Client(os.environ["API"])

        @replay(allow_no_model=True)
        def test_by_an_sdk_in_a_fixture(client):
            client.copy("one", "another")

        @replay(allow_no_model=True)
        def test_by_threads_at_once():
            assert "httpx2" not in sys.modules
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda _: __import__("httpx2").post(URL), range(4)))

        def test_nothing_stays_patched():
            ours = [each for each in sys.meta_path if type(each).__module__.startswith("pytest_replay")]
            assert not ours and STANDARD == standard()
            import aiohttp, urllib3
            assert not hasattr(aiohttp.ClientSession._request, "__wrapped__")
            assert not hasattr(urllib3.HTTPConnectionPool.urlopen, "__wrapped__")
        """,
    )
    project.record(fresh=True).says("9 passed")
    project.pytest(fresh=True).expect("same", "9 passed")
    assert len(api.requests) == 12


def test_a_subprocess_is_noted_in_a_live_comparison_alone(project):
    body = """import anyio, ctypes.util, subprocess
ctypes.util.find_library("m")
subprocess.run("TOKEN=hidden touch a", shell=True)
anyio.run(anyio.run_process, ["mkdir", "-p", "hidden"])
subprocess.run("true")
agent("Hi")"""
    write_test(project, body=body)
    assert "really ran" not in project.record().text + project.pytest().expect("same").text
    notes = project.pytest("--replay-live").expect("same", "only what it sends through our proxy").only["notes"]
    assert [note.split()[2] for note in notes] == ["touch", "mkdir"]
