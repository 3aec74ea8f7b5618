"""Estimates a test's live runs from its golden's."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_replay.cassette.events import ModelCall, Run, Swap, Usage
from pytest_replay.dialects.swaps import as_sent, route_of
from pytest_replay.judging.estimate import Estimate
from pytest_replay.upstream.live.prices import Prices

_CHARACTERS_A_TOKEN = 4


def estimate(goldens: Sequence[Run], swap: Swap, prices: Prices, planned: int, most: int) -> Estimate:
    """For an agent that does as its golden did. Reruns, up to `most`, are made on the golden's model too."""
    calls = [(call, _usage(call, run.swap, swap)) for run in goldens for call in run.of(ModelCall)]
    costs = [prices.cost(_model(call, swap), usage) for call, usage in calls]
    own = [prices.cost(call.model, usage) or cost for (call, usage), cost in zip(calls, costs, strict=True)]
    usd, golden_usd = (sum(filter(None, each)) / len(goldens) for each in (costs, own))
    share = planned / len(goldens)
    return Estimate(
        calls=round(len(calls) * share),
        input_tokens=round(sum(usage.input for _, usage in calls) * share),
        output_tokens=round(sum(usage.output for _, usage in calls) * share),
        usd=None if None in costs else usd * planned,
        usd_most=None if None in costs else most * (usd + golden_usd) if most > planned else usd * planned,
        tests=1,
    )


def _model(call: ModelCall, swap: Swap) -> str:
    if call.embedding:
        return call.model
    asked = as_sent(call).model
    return route.model if (route := route_of(swap, asked)) else asked


def _usage(call: ModelCall, recorded: Swap | None, swap: Swap) -> Usage:
    """The golden's, with what another prompt adds to the request."""
    is_edited = not call.embedding and any(each and each.prompt is not None for each in (recorded, swap))
    if call.usage and not is_edited:
        return call.usage
    before, after = (_length(call, each) for each in (recorded, swap))
    usage = call.usage or Usage(
        before // _CHARACTERS_A_TOKEN, len(f"{call.text}{call.tool_calls}") // _CHARACTERS_A_TOKEN
    )
    return replace(usage, input=max(usage.input + (after - before) // _CHARACTERS_A_TOKEN, 0))


def _length(call: ModelCall, swap: Swap | None) -> int:
    chat = as_sent(call, None if call.embedding else swap)
    return sum(len(message.text) for message in chat.messages) + len(repr(chat.tools))
