"""What an importer must do."""

import abc
from collections.abc import Iterable

from pytest_replay.cassette.events import Run
from pytest_replay.importers.source import Source


class Importer(abc.ABC):
    """One file format. It keeps no state."""

    name: str

    @abc.abstractmethod
    def matches(self, source: Source) -> bool:
        """Whether the file is in this format, judged by its content."""

    @abc.abstractmethod
    def read(self, source: Source) -> Iterable[Run]:
        """The file's runs. The caller scrubs them and works out their commits.

        Runs with one `task` share a cassette. A run with none is named after what its user said.
        """
