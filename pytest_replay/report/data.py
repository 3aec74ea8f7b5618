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
    figures = candidate.figures
    horizons = [result.evidence.horizon for result in candidate.measured if result.evidence]
    return {
        "name": candidate.name,
        "passed": candidate.passed,
        "noise": figures and figures.noise,
        "excess": figures and figures.excess,
        "interval": figures and list(figures.interval),
        "p_value": figures and figures.p_value,
        "steady_p_value": figures and figures.steady_p_value,
        "horizon": max(horizons, default=None),
        "message": candidate.failure,
    }


def _test(result: Result) -> dict[str, Json]:
    evidence, diagnosis = result.evidence, result.diagnosis
    return {
        "id": result.id,
        "candidate": result.candidate,
        "verdict": result.verdict,
        "runs": result.runs,
        "noise": evidence and evidence.sample.noise,
        "excess": evidence and evidence.sample.excess,
        "too_noisy": evidence and evidence.limit == "noise",
        "cause": diagnosis and diagnosis.cause,
        "responsible": diagnosis and diagnosis.responsible,
        "reruns": [asdict(each) for each in diagnosis.reruns] if diagnosis else [],
        "stage": result.departure and result.departure.stage,
        "differences": [asdict(difference) for difference in result.differences],
        "audit": result.audit and asdict(result.audit),
        "message": result.message,
        "notes": list(result.notes),
        "more_effort": list(result.strain),
        "rejects": list(result.rejects),
        "differing_events": list(result.differing_events),
        "first_event": next(iter(result.differing_events), None),
        "golden_effort": result.golden_effort and asdict(result.golden_effort),
        "candidate_effort": result.candidate_effort and asdict(result.candidate_effort),
    }
