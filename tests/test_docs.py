"""The manual's examples work, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.servers import Provider

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readmes_first_test_is_the_support_example():
    assert (
        python_blocks("README.md")[0].partition("@replay")[2] in (ROOT / "examples/support/test_support.py").read_text()
    )


def test_the_manuals_dialect_records_replays_and_is_rerouted(project, api):
    api.answer = lambda request: {"answer": "Done."}
    project.write("conftest.py", python_blocks("docs/providers.md")[-1])
    project.write(
        "test_plain.py",
        """
        import os, httpx, pytest

        @pytest.mark.replay
        def test_ask():
            assert httpx.post(os.environ["API"] + "/ask", json={"model": "m", "system": "s", "question": "q"}).json()
        """,
    )
    project.record()
    project.pytest().expect("same")
    with Provider() as elsewhere:
        elsewhere.scripts["new"] = ["No."]
        outcome = project.pytest("--replay-model=hosted_vllm/new", f"--replay-api-base={elsewhere.url}")
    outcome.expect("diverged", '"Done." -> "No."')
    assert len(api.requests) == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
