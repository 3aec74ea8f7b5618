"""A route that the marker lists stays a read or a write, though a dialect now knows it.

Release a9190ff wrote the cassettes in `listed_routes/`, from a scripted model. Never edit or record them again.
"""

import shutil
from pathlib import Path

from tests.scripts import write_test


def test_goldens_from_before_the_dialects_still_replay(project, provider):
    shutil.copytree(Path(__file__).with_name("listed_routes"), project.folder, dirs_exist_ok=True)
    for arguments in ([], ["--replay-record"]):
        project.pytest(*arguments).expect("same", "3 passed")
    assert provider.requests == []


def test_an_applications_own_chat_route_is_held_back_like_any_write(project, provider, api):
    post = 'httpx.post(os.environ["API"] + "/v2/chat", json={"model": "sedan", "messages": [{"role": "seller"}]})'
    write_test(project, 'commits=[Http("POST */v2/chat")]', f'import httpx\nagent("Charged twice")\n{post}')
    provider.scripts["new"] = provider.scripts["old"]
    project.record().says("not taken for a model call")
    project.pytest("--replay-model=new").expect("same")
    assert [request.json["model"] for request in api.requests] == ["sedan"]


def test_a_broad_entry_does_not_claim_the_other_dialects(project, provider):
    write_test(project, 'commits=[issue_refund], reads=[Http("POST *")]')
    provider.scripts["new"] = provider.scripts["old"]
    project.record()
    project.pytest("--replay-model=new").expect("same")
    assert "new" in provider.models
