"""`pytest-replay`: exits with 0 when all is fine, 1 on divergence, and 2 when it could not judge."""

import argparse
import importlib.metadata
import io
import os
import sys
from collections.abc import Sequence

from pytest_replay.cli import accept, diff, importing, run, show, stats
from pytest_replay.errors import ReplayError
from pytest_replay.report.text import safe

_COMMANDS = {"show": show, "diff": diff, "import": importing, "run": run, "stats": stats, "accept": accept}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="pytest-replay", description="Read, compare and accept recorded agent runs.")
    parser.add_argument("--version", action="version", version=importlib.metadata.version("pytest-replay-divergence"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = _COMMANDS[options.command].run(options)
        sys.stdout.flush()
    except ReplayError as error:
        print("pytest-replay:", "\n".join(map(safe, str(error).split("\n"))), file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    return status
