"""YAML as plain data. A tag builds nothing and executes nothing."""

import json
from typing import Any

import yaml

from pytest_replay.errors import ReplayError
from pytest_replay.formats import limits
from pytest_replay.formats.json_records import finite_or_none
from pytest_replay.formats.values import Json

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _PlainLoader(_Base):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.Node, deep: bool = False) -> dict[str, Json]:
        """Keys are text, as in JSON."""
        return {_key(key): value for key, value in super().construct_mapping(node, deep).items()}


def _key(key: object) -> str:
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return key if isinstance(key, str) else json.dumps(key)


def _plain(loader: Any, tag: str, node: yaml.Node) -> Json:
    """Recorders dump objects such as `!!python/object/apply:multidict.istr [name]`, which stand for their text."""
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    if isinstance(node, yaml.SequenceNode):
        items = loader.construct_sequence(node, deep=True)
        return items[0] if "object" in tag and len(items) == 1 and isinstance(items[0], str) else items
    return loader.construct_scalar(node)


_PlainLoader.add_constructor(
    "tag:yaml.org,2002:float", lambda loader, node: finite_or_none(loader.construct_yaml_float(node))
)
_PlainLoader.add_multi_constructor("", _plain)
for _kind in ("timestamp", "value", "set", "omap", "pairs"):
    _PlainLoader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda loader, node: _plain(loader, "", node))


def load_yaml(text: str) -> list[Json]:
    """Each document. Raises ReplayError."""
    try:
        _check_size(text)
        return [document for document in yaml.load_all(text, _PlainLoader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ReplayError(f"{line}it is not YAML ({error.problem})") from None
    except (yaml.YAMLError, ValueError, LookupError, RecursionError) as error:
        raise ReplayError(f"it is not YAML ({' '.join(str(error).split())})") from None


def _check_size(text: str) -> None:
    """Before loading, as libyaml's composer recurses without limit, and aliases can multiply a few lines."""
    sizes: dict[str | None, int] = {}
    starts: list[tuple[str | None, int]] = []
    size, most = 0, limits.ALIASES.allowance(len(text))
    event: Any
    for event in yaml.parse(text, _PlainLoader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            starts.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = starts.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            # An alias within its own anchor is endless.
            size += most + 1 if any(anchor == event.anchor for anchor, _ in starts) else sizes.get(event.anchor, 0)
        if len(starts) > limits.NESTING.most or size > most:
            limit = limits.ALIASES if size > most else limits.NESTING
            raise ReplayError(f"line {event.start_mark.line + 1}: {limit.refusal()}")
