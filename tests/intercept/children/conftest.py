import pytest

from tests.intercept.children.agents import HEAD, WORK
from tests.scripts import LOOK, refund


@pytest.fixture
def write(project, provider, api):
    """Writes a test, beside a harmless candidate and a harmful one."""
    provider.scripts.update(old=[LOOK, refund()], harmless=[LOOK, LOOK, refund()], harmful=[LOOK, refund(250.0)])
    project.write("work.py", WORK)

    def written(body, marker="", before="", fixtures="", after=""):
        lines = "\n".join(f"    {line}" for line in body.split("\n"))
        project.write("test_it.py", f"{HEAD}{before}\n@replay({marker})\ndef test_it({fixtures}):\n{lines}\n{after}")

    return written


@pytest.fixture
def judged_right(project, provider, api):
    def check(**options):
        project.record(**options)
        assert [request.json for request in api.writes] == [{"amount": 25.0}]
        provider.requests.clear()
        api.requests.clear()
        offline = project.pytest(**options).expect("same")
        assert provider.requests == api.requests == []
        compared = project.pytest("--replay-model=harmless", "--replay-model=harmful", **options)
        assert {t["candidate"]: t["verdict"] for t in compared.tests} == {"harmless": "same", "harmful": "diverged"}, (
            compared.text
        )
        assert (api.writes, set(provider.models)) == ([], {"harmless", "harmful"})
        compared.says("-> 250")
        return offline

    return check
