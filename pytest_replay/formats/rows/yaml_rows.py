"""Rows from YAML."""

from collections.abc import Callable

from pytest_replay.formats.rows.shape import not_a_row, rows_in
from pytest_replay.formats.values import Json, Place
from pytest_replay.formats.yaml_values import yaml_documents


def read_yaml(text: str, key: str) -> list[dict[str, Json]]:
    documents = yaml_documents(text, typed=True)
    rows = []
    for document, lines in documents:
        if len(documents) == 1 or isinstance(document, list):
            rows += rows_in(document, key, _line_finder(lines))
        elif isinstance(document, dict):
            rows.append(document)
        else:
            raise not_a_row(document, lines[()])
    return rows


def _line_finder(lines: dict[Place, int]) -> Callable[[Place], int]:
    # What came through an alias has no line of its own.
    return lambda place: lines.get(place, lines[()])
