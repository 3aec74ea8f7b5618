"""`make live`: records the examples from one real model and compares another, both served by Ollama.

It works on a copy. With --update it works in place, and so replaces the cassettes that are committed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from local_models import LARGE, SMALL, serving
from steps import EXAMPLES, start, step

JUDGED = ["same", "diverged"]


def record_and_compare(examples, url, pytest, short):
    triage, renewals, reroute = (examples / name for name in ("triage", "renewals", "reroute"))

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


def without_application(triage, url):
    """`pytest-replay run`, killed halfway and started again."""
    command = f"pytest-replay run cassettes --model {SMALL} --api-base {url}/v1 --concurrency 1"
    journal, turns = triage / ".replay" / f"{SMALL}.replies", len(list(triage.glob("cassettes/*/*.jsonl")))

    def replies():
        return journal.read_text().splitlines() if journal.exists() else []

    journal.unlink(missing_ok=True)
    first = start(triage, command)
    while first.poll() is None and len(replies()) < turns // 2:
        time.sleep(0.02)
    first.kill()
    first.wait()
    kept = replies()
    step(f"Replay the cassettes with no application, after a kill at {len(kept)} replies", triage, command, JUDGED)
    if replies()[: len(kept)] != kept or len(replies()) != turns:
        sys.exit(f"The {turns} turns should have taken {turns} replies in all, and took {len(replies())}.")


def with_noise(triage, pytest):
    """At a temperature above zero the golden's model differs from itself, which calls for the statistical gate."""
    warm = {"TRIAGE_TEMPERATURE": "1"}
    command = f"{pytest} --replay-rerecord --replay-runs=5"
    step(f"Record five runs of {LARGE} at temperature 1", triage, command, ["recorded"], **warm)
    for title, candidate in ((f"{LARGE} against itself", "--replay-live"), (SMALL, f"--replay-model={SMALL}")):
        command = f"{pytest} --tb=no {candidate} --replay-gate=statistical"
        report = step(f"The statistical gate: {title}", triage, command, [*JUDGED, "unproven"], **warm)
        if None in (report["candidates"][0][figure] for figure in ("noise", "excess")):
            sys.exit("The report should have given noise and excess.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--short", action="store_true", help="six tickets, and no event log")
    choice.add_argument("--update", action="store_true", help="replace the committed cassettes")
    options = parser.parse_args()
    with serving() as url, tempfile.TemporaryDirectory() as scratch:
        for name in ("examples", "corpora"):
            shutil.copytree(EXAMPLES.parent / name, Path(scratch, name))
        os.environ |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "unused"}
        copy = Path(scratch, "examples")
        pytest = "pytest -q -rN" + " -k 't01 or t02 or t03 or t04 or t05 or t06'" * options.short
        record_and_compare(EXAMPLES if options.update else copy, url, pytest, options.short)
        without_application(copy / "triage", url)
        with_noise(copy / "triage", pytest)
    print("\nEvery step ended as it should.")


if __name__ == "__main__":
    main()
