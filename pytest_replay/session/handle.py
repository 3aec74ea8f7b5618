"""The `replay_run` fixture's object."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_replay.cassette.events import Commit, Reject
from pytest_replay.errors import ReplayError
from pytest_replay.judging.commits import classified
from pytest_replay.session.event_logs import Feed
from pytest_replay.session.scope import scoped
from pytest_replay.session.session import Session
from pytest_replay.session.watches.files import FileWatch
from pytest_replay.session.watches.rows import Watch


class ReplayRun:
    """The run that a marked test is making."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._recorder, self._folder = session, session.recorder, folder

    def commit(self, name: str, /, **fields: Any) -> None:
        """Declare a commit that nothing else shows."""
        data = self._recorder.fields(fields, str(name), f"the commit {name}")
        self._declare(Commit(name=str(name), fields=data, **self._recorder.place()))

    def reject(self, name: str, reason: str) -> None:
        """Declare an attempt that the code turned down. It is reported, and is not a commit."""
        self._declare(Reject(name=str(name), reason=str(reason), **self._recorder.place()))

    def _declare(self, outcome: Commit | Reject) -> None:
        if outcome.phase == "call":
            self._recorder.add(outcome)
        else:
            self._recorder.note(f"{outcome.name!r} was declared in {outcome.phase}; only the test body makes commits")

    @property
    def commits(self) -> list[Commit]:
        """The commits so far, each with `name` and `fields`."""
        run = self._session.so_far()
        if self._recorder.phase == "call":
            rows = [row for watch in self._session.watches for row in watch.commits(self._session.logs.of_row)]
            run = replace(run, events=(*run.events, *rows))
        commits = classified(run, self._session.setup.contract).commits
        return [replace(commit, fields=self._recorder.with_folders(commit.fields)) for commit in commits]

    def watch(self, name: str, read: Callable[[], Iterable[Any]], key: str | Sequence[str] = "id") -> None:
        """Make each row that the test body inserts, updates or deletes a commit `name`, with `op` and `row`."""
        with self._session.reporting(and_raise=True):
            self._add_watch(Watch(name, read, key))

    def watch_files(self, folder: str | os.PathLike[str], name: str = "files", ignore: Iterable[str] = ()) -> None:
        """Make each file that the test body creates, changes or deletes a commit, with `op`, `path` and `content`.

        `ignore` holds globs, for a name or for a path from the folder.
        """
        with self._session.reporting(and_raise=True):
            self._add_watch(FileWatch(name, Path(folder).absolute(), [ignore] if isinstance(ignore, str) else ignore))

    def _add_watch(self, watch: Watch | FileWatch) -> None:
        if any(each.name == watch.name for each in self._session.watches):
            raise ReplayError(f"replay_run.watch({watch.name!r}) was called twice; give each its own name")
        self._session.watches.append(watch)

    def events(self, source: str | os.PathLike[str] | Callable[[], Any], key: str = "id") -> Feed:
        """Feed an event log to `for` or `async for`, so that commits are compared event by event.

        `source` is a file, relative to the test's, or a function that returns the events. A function is
        called only for the first recording.
        """
        with self._session.reporting(and_raise=True):
            if not (callable(source) or isinstance(source, str | os.PathLike)):
                raise ReplayError(
                    f"replay_run.events() takes a file's path or a function that returns the events, not a "
                    f"{type(source).__name__}. For events that you hold already, pass lambda: events"
                )
            return self._session.logs.open(source if callable(source) else self._folder / source, key)

    def event(self, event: Any) -> AbstractContextManager[None]:
        """Tie what follows to an event that `events` yielded, as a queue's worker must."""
        return scoped(self._recorder, event=self._session.logs.name_of(event))
