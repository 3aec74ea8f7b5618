"""Waits until the application has dealt with one reply, so that the next cannot overtake it."""

import os
import threading
import time
from contextlib import suppress

_STEP = 0.0005
_QUIET_STEPS = 3
_MOST_STEPS, _MOST_IF_NEVER_QUIET = 1000, 20


class Settling:
    def __init__(self) -> None:
        self._timeouts = 0

    def wait(self) -> None:
        """For no other thread to want the processor. A process that is always busy soon gets only a moment."""
        tick, quiet, used = threading.Event(), 0, _used_by_others()
        for _ in range(_MOST_STEPS if self._timeouts < 2 else _MOST_IF_NEVER_QUIET):
            tick.wait(_STEP)
            before, used = used, _used_by_others()
            quiet = 0 if used - before > _STEP / 4 or _is_another_runnable() else quiet + 1
            if quiet == _QUIET_STEPS:
                return
        self._timeouts += 1


def _used_by_others() -> float:
    return time.process_time() - time.thread_time()


def _is_another_runnable() -> bool:
    """On a loaded machine, a thread may have work and no processor. Only Linux tells."""
    with suppress(OSError):
        for thread in set(os.listdir("/proc/self/task")) - {str(threading.get_native_id())}:
            with suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb") as file:
                if file.read().rpartition(b")")[2][1:2] in b"RD":
                    return True
    return False
