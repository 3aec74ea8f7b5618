"""The options and ini keys, checked, before anything is paid for."""

import math
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

import pytest

from pytest_replay.capture.setup import Network
from pytest_replay.cassette.store import DEFAULT_FOLDER
from pytest_replay.compare.statistical import Gate, GateName
from pytest_replay.errors import ReplayError
from pytest_replay.plugin import candidates
from pytest_replay.plugin.candidates import Candidate
from pytest_replay.plugin.options import MODES
from pytest_replay.report.files import check_path
from pytest_replay.upstream.budget import Budget, unknown_price
from pytest_replay.upstream.prices import Prices
from pytest_replay.upstream.swaps import target

Mode = Literal["offline", "record", "rerecord", "live", "changed", "from"]

_DEFAULT_NAMES = {
    "offline": "offline",
    "record": "golden",
    "rerecord": "golden",
    "live": "live",
    "changed": "live",
}


@dataclass(frozen=True)
class Settings:
    mode: Mode
    candidates: tuple[Candidate, ...]
    accept: bool
    runs: int | None
    root: Path
    cassettes: Path | None
    out: Path
    source: Path | None  # the folder of --replay-from
    reports: tuple[Path, ...]
    network: Network
    gate: Gate
    diagnose: bool
    audit: bool


def settings_of(config: pytest.Config) -> Settings:
    try:
        return _settings(config)
    except ReplayError as error:
        raise pytest.UsageError(str(error)) from None


def _settings(config: pytest.Config) -> Settings:
    option, here, root = config.option, config.invocation_params.dir, config.rootpath
    found = candidates.swapped(option.replay_model or [], option.replay_prompt or [], here)
    mode = _mode(config, found)
    if option.replay_from == "":
        raise ReplayError("--replay-from takes a folder of candidate runs, such as .replay")
    source = None if option.replay_from is None else here / option.replay_from
    if source:
        found = candidates.stored(source, option.replay_from, [candidate.name for candidate in found])
    found = found or [Candidate(_DEFAULT_NAMES[mode], arguments=(f"--replay-{mode}",) * (mode in ("live", "changed")))]
    if len(found) > 1 and (option.replay_accept or mode in ("record", "rerecord")):
        names = ", ".join(candidate.name for candidate in found)
        raise ReplayError(
            f"only one candidate can become the golden, and there are {len(found)}: {names}. "
            "Name one with --replay-model"
        )
    reports = tuple(here / path for path in option.replay_report or ())
    for path in reports:
        check_path(path)
    out = here / option.replay_out if option.replay_out else root / (config.getini("replay_out") or DEFAULT_FOLDER)
    if not next(folder for folder in (out, *out.parents) if folder.exists()).is_dir():
        raise ReplayError(f"--replay-out takes a folder, and a file is in the way of {out}")
    return Settings(
        mode=mode,
        candidates=tuple(found),
        accept=option.replay_accept,
        runs=_runs(option.replay_runs, mode),
        root=root,
        cassettes=root / config.getini("replay_dir") if config.getini("replay_dir") else None,
        out=out,
        source=source,
        reports=reports,
        network=_network(config, mode, found),
        gate=_gate(config),
        diagnose=option.replay_diagnose,
        audit=option.replay_audit,
    )


def _mode(config: pytest.Config, swaps: list[Candidate]) -> Mode:
    given = [mode for mode in (*MODES, "from") if config.getoption(f"replay_{mode}") not in (None, False)]
    if len(given) > 1:
        raise ReplayError(f"pick one mode: {' and '.join(f'--replay-{mode}' for mode in given)} cannot be combined")
    mode = given[0] if given else "live" if swaps else "offline"
    if mode == "changed" and swaps:
        raise ReplayError("--replay-changed would skip the swap for tests that are not stale; use the swap alone")
    if mode in ("record", "rerecord") and config.option.replay_accept:
        raise ReplayError(f"--replay-{mode} writes the golden already; leave out --replay-accept")
    if config.option.replay_diagnose and (mode in ("record", "rerecord", "from") or config.option.replay_accept):
        other = "accept" if config.option.replay_accept else mode
        raise ReplayError(f"--replay-diagnose reruns a comparison's failures live, so leave out --replay-{other}")
    if config.option.replay_audit and (mode != "offline" or config.option.replay_accept):
        raise ReplayError("--replay-audit examines the goldens offline; run it with no mode, swap or --replay-accept")
    return cast(Mode, mode)


def _gate(config: pytest.Config) -> Gate:
    name = config.option.replay_gate or config.getini("replay_gate") or Gate.name
    excess, runs = (str(config.getini(f"replay_{key}") or getattr(Gate, key)) for key in ("max_excess", "max_runs"))
    if name not in ("strict", "statistical"):
        raise ReplayError(f"replay_gate takes strict or statistical, not {name!r}")
    if not (excess.replace(".", "", 1).isdecimal() and float(excess) <= 1):
        raise ReplayError(f"replay_max_excess takes a share from 0 to 1, such as 0.05, not {excess!r}")
    if not runs.isdecimal() or int(runs) < 1:
        raise ReplayError(f"replay_max_runs takes a whole number of at least 1, not {runs!r}")
    return Gate(cast(GateName, name), float(excess), int(runs))


def _runs(text: str | None, mode: Mode) -> int | None:
    if text is None:
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ReplayError(f"--replay-runs takes a whole number of at least 1, not {text!r}")
    if mode == "offline":
        raise ReplayError("--replay-runs counts live runs; add --replay-record, --replay-live or --replay-model")
    return int(text)


def _network(config: pytest.Config, mode: Mode, found: list[Candidate]) -> Network:
    targets = [each for c in found for old in c.swap.models if (each := target(c.swap, old))]
    api_base = config.option.replay_api_base
    if api_base is not None and not api_base.startswith(("http://", "https://")):
        raise ReplayError(f"--replay-api-base takes a URL that starts with http:// or https://, not {api_base!r}")
    if api_base and mode != "from" and not any(each.rerouted for each in targets):
        raise ReplayError(
            "--replay-api-base is for a candidate that goes through litellm, as in --replay-model=hosted_vllm/NAME. "
            "A bare name goes to the application's own endpoint"
        )
    prices = Prices(dict(map(_price, config.getini("replay_prices"))))
    budget = _budget(config, prices) if mode not in ("offline", "from") else None
    if budget and (unpriced := [each.model for each in targets if not prices.knows(each.model)]):
        raise ReplayError(unknown_price(unpriced[0]))
    return Network(
        passthrough=[_host(entry) for entry in _words(config, "replay_passthrough")],
        match_headers=_words(config, "replay_match_headers"),
        keep_headers=_words(config, "replay_keep_headers"),
        api_base=api_base,
        drop_params=_words(config, "replay_drop_params"),
        prices=prices,
        budget=budget,
    )


def _words(config: pytest.Config, key: str) -> list[str]:
    return [word for entry in config.getini(key) for word in entry.split(",") if word]


def _host(entry: str) -> str:
    if "/" in entry:
        raise ReplayError(f"replay_passthrough takes hosts, such as db.internal or localhost:9200, not {entry!r}")
    return entry


def _dollars(text: str, what: str) -> float:
    try:
        number = float(text.removeprefix("$"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ReplayError(f"{what} takes dollars, such as 2.50, not {text!r}")
    return number


def _price(line: str) -> tuple[str, tuple[float, float]]:
    words = line.split()
    if len(words) != 3:
        raise ReplayError(f"replay_prices takes lines such as 'my-model 2.50 10.00', not {line!r}")
    return words[0], (_dollars(words[1], "replay_prices"), _dollars(words[2], "replay_prices"))


def _budget(config: pytest.Config, prices: Prices) -> Budget | None:
    text = config.option.replay_budget or config.getini("replay_budget")
    if not text:
        return None
    usd = _dollars(str(text), "--replay-budget")
    ledger = getattr(config, "workerinput", {}).get("replay_ledger")
    if ledger is None:
        folder = tempfile.mkdtemp(prefix="pytest-replay-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
        ledger = os.path.join(folder, "spent")
    elif not Path(ledger).parent.is_dir():
        raise ReplayError("--replay-budget cannot be kept across machines; give each its own run and budget")
    return Budget(usd, Path(ledger), prices)
