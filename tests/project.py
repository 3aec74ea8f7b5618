"""A user's project in a temporary folder."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import certifi

from tests import forked
from tests.needs import need

NEIGHBOURS = Path(sys.prefix, "neighbours")
KEY = "key-5f2d8a91c7e04b63"
QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "AWS_EC2_METADATA_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
}


@dataclass
class Outcome:
    status: int
    text: str
    report: dict | None

    @property
    def tests(self):
        assert self.report, self.text
        return self.report["tests"]

    @property
    def only(self):
        assert len(self.tests) == 1, self.text
        return self.tests[0]

    @property
    def verdicts(self):
        return {test["id"].partition("::")[2]: test["verdict"] for test in self.tests}

    @property
    def differences(self):
        return [(each["kind"], each["commit"], each["path"]) for each in self.only["differences"]]

    def expect(self, verdict, *texts):
        """Every test has this verdict, pytest's status agrees, and the output holds each of `texts`."""
        assert {test["verdict"] for test in self.tests} == {verdict}, self.text
        assert self.status == (verdict not in ("recorded", "same", "unaffected", "unproven")), self.text
        return self.says(*texts)

    def says(self, *texts):
        for text in texts:
            assert text in self.text, self.text
        return self

    def next_command(self):
        """The words of the last command that the output tells the user to type."""
        return shlex.split(re.findall(r"^ .*: (pytest(?:-replay)? .*)$", self.text, re.MULTILINE)[-1])


def _one_certificate(folder):
    """Every client loads the trusted certificates as it is built, which takes longer than most tests."""
    end = "-----END CERTIFICATE-----\n"
    (path := folder / "trusted.pem").write_text(certifi.contents().partition(end)[0] + end)
    return str(path)


class Project:
    def __init__(self, folder, scratch, provider):
        self.folder, self._scratch = folder, scratch
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "LANG", "TMPDIR")}
        self.env = {**kept, **QUIET, "HOME": str(scratch), "COLUMNS": "120", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.env |= {"OPENAI_BASE_URL": provider.url + "/v1", "OPENAI_API_KEY": KEY, "PROVIDER": provider.url}
        self.env["SSL_CERT_FILE"] = _one_certificate(scratch)
        self.ini()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def ini(self, *lines):
        warnings = "filterwarnings =\n  ignore::pytest.PytestAssertRewriteWarning"
        self.write(
            "pytest.ini",
            "\n".join(
                [
                    "[pytest]",
                    "asyncio_mode = auto",
                    "asyncio_default_fixture_loop_scope = function",
                    warnings,
                    *lines,
                    "",
                ]
            ),
        )

    def cassettes(self, folder="cassettes"):
        return sorted((self.folder / folder).rglob("*.jsonl"))

    def written(self):
        """Everything in the files that the product wrote."""
        paths = [*self.folder.rglob("*.jsonl"), *self._scratch.glob("report*")]
        return "\n".join(path.read_text() for path in paths)

    def install_neighbours(self):
        """Lets `-p` load the plugins of tests/neighbours.txt, which no other run can see."""
        need(NEIGHBOURS.is_dir(), f"needs the plugins that `make test` installs in {NEIGHBOURS}")
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [self.env.get("PYTHONPATH"), str(NEIGHBOURS)]))

    def pytest(self, *arguments, fresh=False, report=True, cache=False, before=()):
        """With `fresh`, in a new interpreter that has imported nothing. `before` goes ahead of our plugin."""
        path = self._scratch / f"report{len(list(self._scratch.glob('report*')))}.json"
        own = [*before, "-p", "replay_divergence", "-p", "asyncio", *["-p", "no:cacheprovider"] * (not cache)]
        own.append(f"--basetemp={self._scratch / ('base' + path.stem)}")
        status, text = self._run("pytest", [*own, *[f"--replay-report={path}"] * report, *arguments], fresh)
        return Outcome(status, text, json.loads(path.read_text()) if path.exists() else None)

    def record(self, *arguments, **options):
        return self.pytest("--replay-record", *arguments, **options).expect("recorded")

    def command(self, *arguments):
        return Outcome(*self._run("pytest-replay", list(map(str, arguments)), False), None)

    def follow(self, outcome):
        """Type the command that a failure ends with."""
        program, *arguments = outcome.next_command()
        return self.pytest(*arguments) if program == "pytest" else self.command(*arguments)

    def _run(self, program, arguments, fresh):
        output = self._scratch / "output"
        if fresh:
            with output.open("wb") as file:
                command = [sys.executable, "-m", program, *arguments]
                status = subprocess.call(command, cwd=self.folder, env=self.env, stdout=file, stderr=file, timeout=600)
        else:
            status = forked.run(program, arguments, self.folder, self.env, output)
        return status, output.read_text()
