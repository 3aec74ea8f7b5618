"""The JSON report's data. Its keys are public: see docs/reports.md."""

from dataclasses import asdict

from pytest_replay.cassette.values import Json
from pytest_replay.compare.result import Result
from pytest_replay.compare.suite import CandidateOutcome, Outcome

FORMAT = 1


def report_data(outcome: Outcome) -> dict[str, Json]:
    return {
        "format": FORMAT,
        "candidates": [_candidate(candidate) for candidate in outcome.candidates],
        "tests": [_test(result) for result in outcome.results],
    }


def _candidate(candidate: CandidateOutcome) -> dict[str, Json]:
    return {
        "name": candidate.name,
        "passed": candidate.passed,
        "noise": None,
        "excess": None,
        "p_value": None,
        "message": candidate.failure,
    }


def _test(result: Result) -> dict[str, Json]:
    return {
        "id": result.id,
        "candidate": result.candidate,
        "verdict": result.verdict,
        "runs": result.runs,
        "cause": None,
        "stage": result.departure and result.departure.stage,
        "differences": [asdict(difference) for difference in result.differences],
        "message": result.message,
        "notes": list(result.notes),
        "rejects": list(result.rejects),
        "differing_events": list(result.differing_events),
        "first_event": next(iter(result.differing_events), None),
        "golden_effort": result.golden_effort and asdict(result.golden_effort),
        "candidate_effort": result.candidate_effort and asdict(result.candidate_effort),
    }
