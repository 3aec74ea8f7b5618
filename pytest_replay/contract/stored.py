"""The marker as a cassette's header keeps it, so that the command compares as the test does."""

import re
from datetime import timedelta
from typing import Any

from pytest_replay.contract.marker import Contract, contract_of
from pytest_replay.contract.paths import spelled
from pytest_replay.contract.prose import Judge, Prose, Similar
from pytest_replay.contract.rules.listing import rule_data, stored_rules
from pytest_replay.contract.tolerances import Ignore, Normalized, Tolerance, Unordered, Within
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json

_PLAIN = (
    "allow_empty",
    "order",
    "max_missing",
    "max_extra",
    "max_divergence",
    "max_event_divergence",
    "gate",
)
_SIMPLE: dict[str, type[Tolerance]] = {cls.__name__: cls for cls in (Ignore, Normalized, Unordered)}
_DEFAULT = Contract()


def marker_data(contract: Contract) -> dict[str, Json]:
    data = {name: getattr(contract, name) for name in _PLAIN if getattr(contract, name) != getattr(_DEFAULT, name)}
    if contract.volatile:
        data["volatile"] = [[pattern.pattern, pattern.flags] for pattern in contract.volatile]
    if isinstance(contract.rejected, re.Pattern):
        data["rejected"] = [contract.rejected.pattern, contract.rejected.flags]
    if tools := [entry for entry in contract.reads if isinstance(entry, str)]:
        data["reads"] = tools
    if contract.rules:
        data["rules"] = [*map(rule_data, contract.rules)]
    if tolerances := contract.tolerances.by_path:
        data["tolerances"] = [{"path": list(path), **_data(each)} for path, each in tolerances.items()]
    return data


def _data(tolerance: Tolerance) -> dict[str, Json]:
    data: dict[str, Json] = {"kind": type(tolerance).__name__}
    if isinstance(tolerance, Similar):
        return data | {"threshold": tolerance.threshold}
    if isinstance(tolerance, Judge):
        return data | {"criterion": tolerance.criterion, "model": tolerance.model}
    if isinstance(tolerance, Within):
        if isinstance(tolerance.abs, timedelta):
            return data | {"seconds": tolerance.abs.total_seconds()}
        bounds = {"abs": tolerance.abs, "rel": tolerance.rel}
        return data | {name: float(bound) for name, bound in bounds.items() if bound is not None}
    return data


def stored_arguments(data: dict[str, Json], *, prose: bool = False) -> tuple[dict[str, Any], list[str]]:
    """Marker arguments, and a note for each tolerance that is left out: code, and without `prose`, a model's."""
    try:
        arguments = {name: data[name] for name in (*_PLAIN, "reads") if name in data}
        arguments["volatile"] = [re.compile(*pattern) for pattern in data.get("volatile", ())]
        arguments["rejected"] = re.compile(*data["rejected"]) if "rejected" in data else None
        kept = {tuple(each["path"]): _tolerance(each) for each in data.get("tolerances", ())}
        arguments["tolerances"] = {path: t for path, t in kept.items() if t and (prose or not isinstance(t, Prose))}
        arguments["rules"], notes = stored_rules(data.get("rules", ()))
        contract_of(arguments)
    except (LookupError, TypeError, ValueError, re.error, ReplayError) as error:
        raise ReplayError(f"the marker in a cassette's header is malformed: {error}") from None
    return arguments, notes + [
        f"the tolerance for {spelled(path)} is {'for prose' if tolerance else 'a function'}, "
        f"which only pytest {'and diff apply' if tolerance else 'can run'}; it is left out here"
        for path, tolerance in kept.items()
        if path not in arguments["tolerances"]
    ]


def _tolerance(data: dict[str, Json]) -> Tolerance | None:
    if data["kind"] == "Similar":
        return Similar(data["threshold"])
    if data["kind"] == "Judge":
        return Judge(data["criterion"], model=data["model"])
    if data["kind"] == "Within":
        bound = timedelta(seconds=data["seconds"]) if "seconds" in data else data.get("abs")
        return Within(abs=bound, rel=data.get("rel"))
    return _SIMPLE[data["kind"]]() if data["kind"] in _SIMPLE else None
