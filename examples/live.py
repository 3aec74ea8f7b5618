"""`make live`: records the examples from one real model and compares another, both served by Ollama.

It works on a copy. With --update it works in place, and so replaces the cassettes that are committed.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from local_models import LARGE, SMALL, serving
from steps import EXAMPLES, step

JUDGED = ["same", "diverged"]


def tour(examples, url, short):
    os.environ |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "unused"}
    triage, renewals, reroute = (examples / name for name in ("triage", "renewals", "reroute"))
    pytest = "pytest -q -rN" + " -k 't01 or t02 or t03 or t04 or t05 or t06'" * short

    step(f"Record the tickets on {LARGE}", triage, f"{pytest} --replay-rerecord", ["recorded"])
    step("Replay them offline", triage, pytest, ["same"])
    step(f"Compare {SMALL}", triage, f"{pytest} --replay-model={SMALL} --replay-out=candidates", JUDGED, "diverged")

    if not short:
        step(f"Record the event log on {LARGE}", renewals, "pytest -q --replay-rerecord", ["recorded"])
        command = f"pytest -q -rN --replay-model={SMALL} --replay-out=candidates"
        step(f"Compare {SMALL}, event by event", renewals, command, JUDGED)

    through = f"--replay-api-base={url} --replay-model=ollama_chat/"
    command = f"pytest -q --replay-rerecord {through}{LARGE}"
    step(f"Record an application on the Anthropic SDK from {LARGE}, through litellm", reroute, command, ["recorded"])
    step("Replay it offline", reroute, "pytest -q", ["same"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--short", action="store_true", help="six tickets, and no event log")
    choice.add_argument("--update", action="store_true", help="replace the committed cassettes")
    options = parser.parse_args()
    with serving() as url, tempfile.TemporaryDirectory() as scratch:
        for name in ("examples", "corpora"):
            shutil.copytree(EXAMPLES.parent / name, Path(scratch, name))
        tour(EXAMPLES if options.update else Path(scratch, "examples"), url, options.short)
    print("\nEvery step ended as it should.")


if __name__ == "__main__":
    main()
