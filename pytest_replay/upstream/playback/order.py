"""The order in which a recorded run's requests were asked."""

from pytest_replay.cassette.events import Exchange, ModelCall, Run


def requests_of(run: Run) -> list[ModelCall | Exchange]:
    """Those that `Run.overlaps` counts."""
    return [event for event in run.events if isinstance(event, ModelCall | Exchange)]


def in_order_asked(run: Run) -> list[ModelCall]:
    """A model call is logged as it is answered."""
    if not run.overlaps:
        return run.of(ModelCall)
    calls = {number: each for number, each in enumerate(requests_of(run), 1) if isinstance(each, ModelCall)}
    overlapping = dict.fromkeys(number for number in run.overlaps if number in calls)
    asked = iter(overlapping)
    return [calls[next(asked) if number in overlapping else number] for number in calls]
