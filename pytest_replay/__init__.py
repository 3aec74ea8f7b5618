"""Fail a test when another model or prompt changes what an LLM agent commits.

The names here are the whole public API. Each is imported when first used, because pytest imports this
package in every project that has it installed.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_replay.api import compare, load, record
    from pytest_replay.contract.entries import Answer, Call, Email, Http
    from pytest_replay.contract.prose import Judge, Similar
    from pytest_replay.contract.rules.limits import Limit
    from pytest_replay.contract.rules.occurrence import Before, Never, Once
    from pytest_replay.contract.rules.own import RunView
    from pytest_replay.contract.rules.saga import Compensated
    from pytest_replay.contract.rules.states import Transitions
    from pytest_replay.contract.tolerances import Ignore, Normalized, Unordered, Within
    from pytest_replay.contract.volatile import TIMESTAMP, UUID
    from pytest_replay.errors import ReplayError
    from pytest_replay.plugin.mark import replay
    from pytest_replay.session.handle import ReplayRun

_MODULES = {
    "plugin.mark": ("replay",),
    "api": ("compare", "load", "record"),
    "errors": ("ReplayError",),
    "session.handle": ("ReplayRun",),
    "contract.entries": ("Answer", "Call", "Email", "Http"),
    "contract.prose": ("Judge", "Similar"),
    "contract.rules.limits": ("Limit",),
    "contract.rules.occurrence": ("Before", "Never", "Once"),
    "contract.rules.own": ("RunView",),
    "contract.rules.saga": ("Compensated",),
    "contract.rules.states": ("Transitions",),
    "contract.tolerances": ("Ignore", "Normalized", "Unordered", "Within"),
    "contract.volatile": ("TIMESTAMP", "UUID"),
}
__all__ = [
    "TIMESTAMP",
    "UUID",
    "Answer",
    "Before",
    "Call",
    "Compensated",
    "Email",
    "Http",
    "Ignore",
    "Judge",
    "Limit",
    "Never",
    "Normalized",
    "Once",
    "ReplayError",
    "ReplayRun",
    "RunView",
    "Similar",
    "Transitions",
    "Unordered",
    "Within",
    "compare",
    "load",
    "record",
    "replay",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
