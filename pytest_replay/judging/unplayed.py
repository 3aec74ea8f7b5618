"""What a recorded run asked for, and its offline replay did not."""

import json
from collections import Counter
from collections.abc import Callable, Container, Iterator

from pytest_replay.cassette.events import Effect, Exchange, ModelCall, Run
from pytest_replay.contract.marker import Contract
from pytest_replay.contract.reads import is_mcp_upkeep, is_read, route_name
from pytest_replay.dialects.swaps import as_sent
from pytest_replay.formats.values import canonical
from pytest_replay.formats.wording import cut


def unplayed(
    recorded: Run, replay: Run, contract: Contract, is_replayed: Callable[[str], bool], upkeep: Container[str]
) -> tuple[list[str], list[str]]:
    """Chat calls and writes, and then reads and embeddings. `is_replayed` tells whether requests to a URL still are.

    The routes in `upkeep`, such as a heartbeat's, are asked for more often the longer a run takes.
    """
    lacking = Counter(_requests(recorded, contract, is_replayed)) - Counter(_requests(replay, contract, is_replayed))
    acts, others = (
        [name for name, acts in lacking if acts == wanted and name not in upkeep] for wanted in (True, False)
    )
    return [*_model_calls(recorded, replay), *acts], others


def _requests(run: Run, contract: Contract, is_replayed: Callable[[str], bool]) -> Iterator[tuple[str, bool]]:
    """By route, since a write with other values is the business of the comparison. Each says whether it acts."""
    for event in run.events:
        if isinstance(event, Exchange) and not is_mcp_upkeep(event) and is_replayed(event.url):
            yield route_name(event), not is_read(event, contract)
        elif isinstance(event, Effect):
            yield f"the {event.name}", True
        elif isinstance(event, ModelCall) and event.embedding:
            yield "an embedding call", False


def _model_calls(recorded: Run, replay: Run) -> list[str]:
    """A replay uses each recorded call once at most, so only a shorter one has left any out."""
    if (count := len(recorded.chats) - len(replay.chats)) <= 0:
        return []
    played, found = Counter(canonical(call.request) for call in replay.chats), []
    for number, call in enumerate(recorded.chats, 1):
        played[request := canonical(call.request)] -= 1
        if played[request] < 0:
            found.append((number, call))
    return [f"model call {number} ({_last_words(call)})" for number, call in found[:count]]


def _last_words(call: ModelCall) -> str:
    return json.dumps(cut("".join(message.text for message in as_sent(call).messages[-1:]), 60), ensure_ascii=False)
