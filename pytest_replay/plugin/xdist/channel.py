"""What both ends of the channel between xdist's controller and a worker know.

A worker sends `(HELLO, version)` once, and then `(number, kind, fields)` for each message of `messages.py`. The
controller answers with `(number, value, failure)`, or sends `STOP`. A message with no number gets no answer.
"""

import importlib.metadata

HELLO, STOP, CLOSED = "hello", "stop", "closed"
DISTRIBUTION = "pytest-replay-divergence"
PATIENCE = 10  # seconds


def our_version() -> str:
    try:
        return importlib.metadata.version(DISTRIBUTION)
    except importlib.metadata.PackageNotFoundError:
        return "unknown"
