"""What a call costs, from litellm's price list. The list is read as a file: importing litellm takes seconds."""

import functools
import importlib.util
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_replay.cassette.events import Usage
from pytest_replay.formats.values import Json

_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@functools.cache
def _price_list() -> str:
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return ""
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return path.read_text(encoding="utf-8") if path.exists() else ""


@functools.cache
def _listed(name: str) -> dict[str, Json]:
    """Only this entry is parsed: the whole list would cost each xdist worker a twentieth of a second."""
    text = _price_list()
    starts = [found.end() for found in re.finditer(re.escape(json.dumps(name)) + r"\s*:\s*(?=\{)", text)]
    return dict(json.JSONDecoder().raw_decode(text, starts[-1])[0]) if starts else {}


def listed_provider(model: str) -> str | None:
    """Where litellm sends a name that has no `provider/`, if it knows the name."""
    provider: str | None = _listed(model).get("litellm_provider")
    return provider


@dataclass(frozen=True)
class Prices:
    """`own` gives dollars for a million input and output tokens, for models that litellm does not list."""

    own: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def _entry(self, model: str) -> dict[str, Json] | None:
        if model in self.own:
            input, output = self.own[model]
            return {"input_cost_per_token": input / 1e6, "output_cost_per_token": output / 1e6}
        provider, _, bare = model.partition("/")
        names = (model.replace("/converse/", "/"), *(f"{each}/{model}" for each in ("gemini", "vertex_ai", "mistral")))
        entry = next(filter(None, map(_listed, names)), None)
        bare = bare.removeprefix("converse/")
        if entry is None and provider and _listed(bare).get("litellm_provider", "").startswith(provider):
            entry = _listed(bare)
        return entry if entry and "input_cost_per_token" in entry else None

    def knows(self, model: str) -> bool:
        return self._entry(model) is not None

    def cost(self, model: str, usage: Usage | None) -> float | None:
        """None where the price or the usage is unknown."""
        entry = self._entry(model)
        if entry is None or usage is None:
            return None
        tiers = [(int(m[2]), m[1]) for m in map(_TIER.fullmatch, entry) if m and usage.input > int(m[2]) * 1000]
        tier = max(tiers)[1] if tiers else ""

        def rate(name: str, fallback: float) -> float:
            found = entry.get(name + tier, entry.get(name))
            return fallback if found is None else float(found)

        input = rate("input_cost_per_token", 0)
        return (
            max(usage.input - usage.cache_read - usage.cache_write, 0) * input
            + usage.cache_read * rate("cache_read_input_token_cost", input)
            + usage.cache_write * rate("cache_creation_input_token_cost", input)
            + usage.output * rate("output_cost_per_token", 0)
        )
