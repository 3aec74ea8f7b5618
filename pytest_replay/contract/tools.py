"""Which tools make commits, where the marker does not say: the best evidence first."""

import fnmatch
import functools
import itertools
import re

from pytest_replay.contract.marker import Contract
from pytest_replay.formats.values import Json, strings

# Verbs that can also act, such as "check" (check_in) and "load" (load_card), are left out on purpose.
_LOOK_UP = frozenset(
    "browse calculate compute count describe fetch find get inspect list look lookup query read retrieve search "
    "show think view".split()
)
# These mean a write wherever they stand.
_WRITE = frozenset("append create delete insert modify overwrite remove replace send upsert write".split())
# These are often nouns, as in get_refund, so they mean a write only where a verb would stand.
_WRITE_AS_VERB = frozenset(
    "accept ack acknowledge activate add adjust apply approve archive assign attach ban block book build buy cancel "
    "change charge claim clean clear close commit complete confirm copy credit debit decline decrement deploy deposit "
    "destroy disable dismiss do drop edit email empty enable erase exec execute export fix flag flush forward grant "
    "hide hold import increase increment index install invite issue kill link lock log make mark merge move mute "
    "notify open order patch pay pin place pop post process prune publish purchase purge push put record refresh "
    "refund register reject release rename reply reserve reset resolve restore revoke run save schedule sell set share "
    "sign start stop store submit subscribe sync tag toggle transfer trigger truncate update upload void wipe "
    "withdraw".split()
)
_JOINS = frozenset(("and", "or", "then", "n"))
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SQL_WRITE = re.compile(
    r"(\A|[;(\n]|\)\s|\*/)\s{0,20}((insert(\s+(or\s+)?\w+)?|merge|replace)\s+into\s|update(\s+\S+){1,4}?\s+set\s+\S+\s*="
    r"|delete\s+from\s|truncate\s+(table\s|\S+\s*(;|\Z))"
    r"|(drop|alter|create)\s+(table|database|schema|index|view)\s)",
    re.IGNORECASE,
)
_HAND_OFF = re.compile(
    r"(transfer_(back_)?to|hand_?(off|over)(_back)?_to)_(?!.*human).+|hand_?off|(delegate_work|ask_question)_to_coworker"
)
# transfer_to_savings(amount=250) is no hand-off.
_HAND_OFF_FIELDS = frozenset(
    "agent agent_name context coworker input message query question reason request summary task task_description "
    "to_agent".split()
)


def bare_name(tool: str) -> str:
    """Without its server's or plugin's prefix, as in mcp__shop__get_order."""
    return re.split(r"__|[./:]", tool)[-1]


def words_of(tool: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(bare_name(tool))]


def _is_listed(tool: str, entries: tuple[object, ...]) -> bool:
    return any(isinstance(entry, str) and fnmatch.fnmatchcase(tool, entry) for entry in entries)


def is_look_up(tool: str, contract: Contract) -> bool:
    return _is_listed(tool, contract.reads) or contract.read_only.get(bare_name(tool), _sounds_like_look_up(tool))


@functools.lru_cache(1024)
def _sounds_like_look_up(tool: str) -> bool:
    words = words_of(tool)
    first = next((place for place, word in enumerate(words) if word in _LOOK_UP), None)
    if first is None or _WRITE.intersection(words):
        return False
    after_join = [word for before, word in itertools.pairwise(words) if before in _JOINS]
    # order_lookup and issue_search name a thing, and then what is done with it.
    is_noun_first = words[-1] in ("lookup", "search") and words[0] in ("order", "issue", "email", "book", "log")
    verbs = after_join if is_noun_first else [*words[:first], *(words[first + 1 :] if first else after_join)]
    return not any({verb, re.sub(r"^(re|un|de)", "", verb)} & _WRITE_AS_VERB for verb in verbs)


def is_commit_tool(tool: str, contract: Contract) -> bool:
    """By its name alone."""
    return not is_look_up(tool, contract) if contract.commits is None else _is_listed(tool, contract.commits)


def is_commit_call(tool: str, fields: dict[str, Json], contract: Contract, *, wrote: bool = False) -> bool:
    if contract.commits is not None or _is_listed(tool, contract.reads):
        return is_commit_tool(tool, contract)
    if wrote:
        return True
    if is_look_up(tool, contract):
        return not contract.read_only.get(bare_name(tool)) and any(map(_SQL_WRITE.search, strings(fields)))
    name = "_".join(words_of(tool))
    return name != "final_answer" and not (_HAND_OFF.fullmatch(name) and fields.keys() <= _HAND_OFF_FIELDS)


def was_commit_tool(tool: str, contract: Contract) -> bool:
    """By the first release's rule, which read only the name's first word."""
    return not (_is_listed(tool, contract.reads) or _LOOK_UP.intersection(words_of(tool)[:1]))
