"""What is wrong with a file, and on which line."""

from pytest_replay.errors import ReplayError
from pytest_replay.formats.limits import SizeLimit


class BadFile(Exception):
    """Raised by readers, which see only text. A fault of the whole file is on line 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause

    def in_file(self, name: object) -> ReplayError:
        return ReplayError(f"{name}:{self.line}: {self.cause}")


def over(limit: SizeLimit, line: int) -> BadFile:
    return BadFile(line, f"{limit.refusal()}.")


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def quoted(text: str) -> str:
    """`text` quoted, and short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")
