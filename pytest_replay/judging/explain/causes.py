"""Names the cause of a failure from how often fresh runs leave the golden, on each model and prompt."""

import math

from pytest_replay.judging.result import Cause, Reruns, Responsible

_LEVEL = 0.05


def departs_more(these: Reruns, those: Reruns) -> bool:
    """By more than chance explains: Fisher's exact test, one-sided."""
    departed = these.departed + those.departed
    ways = (math.comb(these.runs, n) * math.comb(those.runs, departed - n) for n in range(these.departed, departed + 1))
    return sum(ways) / math.comb(these.runs + those.runs, departed) <= _LEVEL


def cause_of(golden: Reruns, candidate: Reruns) -> Cause:
    """For reruns on the golden's model and prompt, and on the candidate's."""
    if departs_more(candidate, golden):
        return "replay_divergence"
    if golden.error or candidate.error:
        return "inconclusive"
    if all(side.departed == side.runs for side in (golden, candidate)):
        return "functional"
    return "variance" if all(0 < side.departed < side.runs for side in (golden, candidate)) else "inconclusive"


def responsible_for(golden: Reruns, model: Reruns, prompt: Reruns) -> Responsible | None:
    """Which change it was, from reruns with only the new `model` and with only the new `prompt`."""

    def departs(side: Reruns) -> bool | None:
        if departs_more(side, golden):
            return True
        return False if not side.error and side.departed * golden.runs <= golden.departed * side.runs else None

    names: dict[tuple[bool | None, bool | None], Responsible] = {
        (True, False): "model",
        (False, True): "prompt",
        (True, True): "either",
        (False, False): "together",
    }
    return names.get((departs(model), departs(prompt)))
