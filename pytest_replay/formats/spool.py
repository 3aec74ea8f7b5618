"""Groups values by key, spilling them to a temporary file when they are large."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")
_IN_MEMORY = 8 * 2**20


def grouped(pairs: Iterable[tuple[K, T]]) -> Iterator[tuple[K, list[T]]]:
    """Each key with its values, in order of arrival. Only what was pickled here, in a private file, is unpickled."""
    places: dict[K, list[tuple[int, int]]] = {}
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        for key, value in pairs:
            places.setdefault(key, []).append((file.tell(), file.write(pickle.dumps(value))))

        def value_at(start: int, size: int) -> T:
            file.seek(start)
            value: T = pickle.loads(file.read(size))
            return value

        for key, found in places.items():
            yield key, [value_at(*place) for place in found]
