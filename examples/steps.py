"""Runs one step of the demo or the live tour, and checks that it ends as it should."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).parent


def step(title, folder, command, verdicts, must_include=None, **environment):
    """Every test's verdict must be among `verdicts`, and one at least must be `must_include`."""
    print(f"\n### {title}\n$ cd examples/{folder.name} && {command}\n", flush=True)
    program, *arguments = shlex.split(command)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        own = ["--replay-report" if program == "pytest" else "--report", str(report)]
        executable = Path(sys.executable).with_name(program)
        subprocess.run([executable, *arguments, "=".join(own)], cwd=folder, env={**os.environ, **environment})
        tests = json.loads(report.read_text())["tests"] if report.exists() else []
    found = [test["verdict"] for test in tests]
    if not found or not set(found) <= set(verdicts) or (must_include and must_include not in found):
        sys.exit(f"\nThis step should have given {' or '.join(verdicts)}, and gave: {', '.join(found) or 'nothing'}")
    return found
