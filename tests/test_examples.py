"""The committed examples do what their docs say."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(project):
    def enter(name):
        for folder in (f"examples/{name}", "corpora"):
            shutil.copytree(ROOT / folder, project.folder / folder)
        shutil.copy(ROOT / "examples/scripted.py", project.folder / "examples")
        project.folder /= f"examples/{name}"
        (project.folder / "pytest.ini").unlink()
        project.ini("pythonpath = ..")
        del project.env["OPENAI_API_KEY"]
        return project

    return enter


@pytest.mark.parametrize("name", ["triage", "renewals"])
def test_the_real_models_golden_is_green_and_the_smaller_models_runs_are_red(example, provider, name):
    project = example(name)
    project.pytest().expect("same")
    verdicts = set(project.pytest("--replay-from=candidates").verdicts.values())
    assert {"diverged"} <= verdicts <= {"diverged", "same"}
    assert provider.requests == []


def test_the_support_example(example):
    project = example("support")
    project.pytest().expect("same")
    project.pytest("--replay-model=scripted-wordy").expect("same")
    project.pytest("--replay-model=scripted-careless").expect("diverged", "25.0 -> 250.0", "missing  send_email(")
