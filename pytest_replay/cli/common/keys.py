"""Reads one key that the user meant: none typed ahead, held down, pasted, or part of an arrow key's sequence."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import click

_QUIET = 0.3  # seconds without input before a question is asked
_ALONE = 0.12  # and after a key, for it to count; longer than the gaps in a key's repeat
_END_OF_INPUT = "\x04"
_Read = Callable[[float | None], str]


def has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def styled(text: str, colour: str | None = None) -> str:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_plain else click.style(text, fg=colour, bold=True)


def ask(choices: Mapping[str, str]) -> str:
    """One of the keys in `choices`, which maps each to what it does. Raises EOFError for Ctrl-D."""
    with _keyboard() as read:
        while True:
            while typed := read(_QUIET):
                if _END_OF_INPUT in typed:
                    raise EOFError
            click.echo(_legend(choices) + "\n> ", nl=False)
            key = read(None) + read(_ALONE)
            click.echo(choices.get(key, "" if _END_OF_INPUT in key else "ignored: press one of these keys, once"))
            if _END_OF_INPUT in key:
                raise EOFError
            if key in choices:
                return key


def _legend(choices: Mapping[str, str]) -> str:
    lines: list[str] = []
    for key, meaning in choices.items():
        item = f"{styled(key, 'cyan')} {meaning}"
        if lines and len(click.unstyle(f"{lines[-1]}   {item}")) < shutil.get_terminal_size().columns:
            lines[-1] += f"   {item}"
        else:
            lines.append(item)
    return "\n".join(lines)


if sys.platform == "win32":
    import msvcrt
    import time

    @contextmanager
    def _keyboard() -> Iterator[_Read]:
        def read(seconds: float | None) -> str:
            if seconds is not None and not msvcrt.kbhit():
                time.sleep(seconds)
            return click.getchar() if seconds is None or msvcrt.kbhit() else ""

        yield read

else:
    import select
    import termios
    import tty

    @contextmanager
    def _keyboard() -> Iterator[_Read]:
        """`click.getchar` cannot wait for a set time, and drops the start of what is arriving as it begins."""
        descriptor = sys.stdin.fileno()
        before = termios.tcgetattr(descriptor)
        mark_pastes, stop_marking = ("", "") if os.environ.get("TERM") == "dumb" else ("\x1b[?2004h", "\x1b[?2004l")

        def read(seconds: float | None) -> str:
            if not select.select([descriptor], [], [], seconds)[0]:
                return ""
            with suppress(OSError):  # the terminal has gone
                return os.read(descriptor, 4096).decode(errors="replace") or _END_OF_INPUT
            return _END_OF_INPUT

        try:
            tty.setcbreak(descriptor, termios.TCSANOW)
            print(mark_pastes, end="", flush=True)
            yield read
        finally:
            with suppress(OSError, termios.error):
                termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)
                print(stop_marking, end="", flush=True)
