"""What a swap does to one request."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pytest_replay.cassette.events import ModelCall, Run, Swap
from pytest_replay.dialects.base import Dialect, named, read_request
from pytest_replay.dialects.prompts import with_prompt
from pytest_replay.formats.values import Json

ANY_MODEL = "*"
_FORCE_LITELLM = "litellm:"


@dataclass(frozen=True)
class Route:
    model: str
    rerouted: bool


def target(swap: Swap | None, asked: str) -> Route | None:
    """Who answers in place of the model that the application asked for, if the swap covers it."""
    new = swap and swap.models.get(asked, swap.models.get(ANY_MODEL))
    if not new:
        return None
    forced = new.startswith(_FORCE_LITELLM)
    return Route(new.removeprefix(_FORCE_LITELLM), forced or ("/" in new and "/" not in asked))


def several_models(models: list[str], swap: Swap) -> str:
    return (
        f"this test uses several models ({', '.join(models)}), so say which to replace, "
        f"as in --replay-model={models[0]}={swap.models[ANY_MODEL]}"
    )


def asked_model(call: ModelCall) -> str:
    return read_request(named(call.dialect), call.url, call.request).model


def touches(swap: Swap, run: Run) -> bool:
    return any(
        target(swap, asked_model(call)) or _finds_prompt(swap, named(call.dialect), call.request) for call in run.chats
    )


def _finds_prompt(swap: Swap, dialect: Dialect, body: dict[str, Json]) -> bool:
    if swap.prompt is None:
        return False
    # Swapping in a text that no request holds shows a prompt that is found, and yet is already the new one.
    probes = (replace(swap, prompt="\x00"), Swap(prompt="\x00", old_prompt=swap.prompt))
    return any(with_prompt(dialect, body, probe) != body for probe in probes)


def adopted_forms(call: ModelCall, swap: Swap | None) -> Iterator[tuple[str, dict[str, Json]]]:
    """The request as it was made, and as the application makes it once it adopts any part of the swap."""
    yield call.url, call.request
    if not swap or call.embedding:
        return
    dialect = named(call.dialect)
    bodies = [call.request]
    if swap.prompt is not None:
        # An application that reads the prompt from its file keeps the last line end.
        prompts = [swap.prompt] if swap.old_prompt else [swap.prompt, swap.prompt + "\n"]
        bodies += [with_prompt(dialect, call.request, replace(swap, prompt=prompt)) for prompt in prompts]
    yield from ((call.url, body) for body in bodies[1:])
    if new := target(swap, asked_model(call)):
        for model in dict.fromkeys([new.model, new.model.partition("/")[2] if new.rerouted else new.model]):
            yield from (dialect.with_model(call.url, body, model) for body in bodies)
