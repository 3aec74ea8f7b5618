"""Types a page's commands in a project, and checks the output that the page shows."""

import re
import shlex
import shutil
import subprocess

from tests.docs.pages import ROOT
from tests.project import Outcome


def commands(text):
    """The words of each command. The hosted model that pages name becomes the scripted model "new"."""
    lines = text.replace("\\\n", " ").replace("gpt-5", "new").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def type_one(project, words):
    program, *arguments = words
    if program == "pytest":
        return project.pytest(*arguments)
    if program == "pytest-replay":
        return project.command(*arguments)
    if program == "cd":
        project.folder = (project.folder / arguments[0]).resolve(strict=True)
        return Outcome(0, "", None)
    line = " ".join(word if word == ">>" else shlex.quote(word) for word in words)
    done = subprocess.run(["sh", "-c", line], cwd=project.folder, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Outcome(0, done.stdout, None)


def type_all(project, text):
    return [type_one(project, words) for words in commands(text)]


def shows(output, shown, *, gaps=False):
    """`shown` is a stretch of `output`, in which `...` stands for any lines. With `gaps`, others may be left out."""
    any_lines = r"(?:.*\n)*?"
    lines = [any_lines if line == "..." else re.escape(line) + " *\n" for line in shown.splitlines()]
    assert re.search("^" + (any_lines * gaps).join(lines), output, re.MULTILINE), f"{shown}\nis not in\n{output}"


def enter_example(project, name):
    """Makes the project a clone that holds this example. Its scripted server, if any, is the example's own."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(ROOT / "examples" / name, project.folder / "examples" / name, ignore=unwanted)
    shutil.copy(ROOT / "examples/scripted.py", project.folder / "examples")
    ini = (project.folder / "pytest.ini").read_text() + "pythonpath = ..\n"
    (project.folder / "examples" / name / "pytest.ini").write_text(ini)
    del project.env["OPENAI_API_KEY"]
