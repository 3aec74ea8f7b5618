"""Each pattern's example is green on its golden, and red on its candidate for the reason that the manual gives."""

import shutil
from pathlib import Path

REASONS = {
    "test_delegation": ["credit_account was made"],
    "test_saga": ["charge_card was rejected, and no cancel_flight undid book_flight"],
    "test_sequencing": ['ship_order was made 2 times with order="A1"'],
    "test_state_machine": [
        'status with job="J7" went from "repaired" to "closed"; only "tested" may follow "repaired"'
    ],
    "test_gate": ['issue_refund was made, and there was no verify_identity with customer="ana"'],
    "test_human_in_the_loop": [
        'send_payment was made, and there was no approval with invoice="I2"',
        "send_payment was made after kill_switch",
    ],
}


def test_the_six_patterns(project):
    shutil.copytree(Path(__file__).parents[3] / "examples/patterns", project.folder, dirs_exist_ok=True)
    project.ini()
    project.edit("scripts.py", '    yield {"type": "kill_switch"}', "    raise EOFError  # nobody is there to ask")
    assert project.pytest().expect("same").verdicts.keys() == REASONS.keys()
    for candidate in ("--replay-from=candidates", "--replay-model=scripted-steady=scripted-faulty"):
        tests = project.pytest(candidate).expect("diverged").tests
        found = {t["id"].partition("::")[2]: [d["reason"] for d in t["differences"] if d["rule"]] for t in tests}
        assert found == REASONS
