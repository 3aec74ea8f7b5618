"""A shared state machine: two agents move one repair job along."""

from loop import run_agent


def set_status(job: str, status: str):
    return status


def repair(job):
    run_agent("You take in repairs.", f"Take in job {job}", [set_status])
    run_agent("You repair, test and then close jobs.", f"Finish job {job}", [set_status])
