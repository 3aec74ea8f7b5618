"""Finding the rows in a parsed JSON or YAML document."""

from collections.abc import Callable

from pytest_replay.formats.bad_file import BadFile, quoted
from pytest_replay.formats.values import Json, Place, canonical


def not_a_row(value: Json, line: int) -> BadFile:
    cause = f"a row must be an object, not {quoted(canonical(value))}."
    return BadFile(line, f'{cause} Write each row with named fields, such as {{"id": "a1", "text": "..."}}.')


def rows_in(document: Json, key: str, line_of: Callable[[Place], int]) -> list[dict[str, Json]]:
    """The rows of a list of objects, or of an object that wraps exactly one such list."""
    place: Place = ()
    if isinstance(document, dict):
        name = _wrapped_list(document, key, line_of)
        document, place = document[name], (name,)
    if not isinstance(document, list):
        raise BadFile(line_of(()), "this is a single value. Write a list of objects, one for each row.")
    for index, row in enumerate(document):
        if not isinstance(row, dict):
            raise not_a_row(row, line_of((*place, index)))
    return document


def _wrapped_list(wrapper: dict[str, Json], key: str, line_of: Callable[[Place], int]) -> str:
    lists = [name for name, value in wrapper.items() if isinstance(value, list)]
    names = [name for name in lists if any(isinstance(item, dict) for item in wrapper[name])]
    if len(names) > 1:
        cause = f"both {quoted(names[0])} and {quoted(names[1])} could hold the rows."
        raise BadFile(line_of((names[1],)), f"{cause} Keep one list in this file.")
    if not names:
        if len(lists) == 1 and key not in wrapper:
            return lists[0]
        raise BadFile(line_of(()), "this object holds no list of rows. Put the rows in a list, even if only one.")
    if key in wrapper and not any(isinstance(row, dict) and key in row for row in wrapper[names[0]]):
        cause = f"this object has {key!r}, so either it is one row or {quoted(names[0])} holds the rows."
        raise BadFile(line_of(()), f"{cause} Make the file a plain list of rows.")
    return names[0]
