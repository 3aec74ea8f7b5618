"""step through stored candidates, and accept, reject or skip each with one key"""

import argparse
import shlex
from collections import Counter
from collections.abc import Sequence

import click

from pytest_replay.cassette import files
from pytest_replay.cli.accept import accepted
from pytest_replay.cli.common import keys
from pytest_replay.cli.common.selection import add_selection, folder_of, none_stored, selected
from pytest_replay.engine.store.pending import Pending, StoredHeader, pending, rejudged
from pytest_replay.engine.store.stored import Stored
from pytest_replay.errors import ReplayError
from pytest_replay.formats.wording import listed, plural
from pytest_replay.report.terminal.results import failure_text
from pytest_replay.report.terminal.timeline import timeline
from pytest_replay.report.text import safe, tally

_KEYS = {"a": "accept", "r": "reject", "s": "skip", "t": "timelines", "?": "help", "q": "quit"}
_GROUP_KEYS = {"y": "accept all", "o": "one by one", "s": "skip", "q": "quit"}
_HELP = """\
a  make these runs the test's golden, now
r  keep the golden, and rename the runs to *.rejected, where nothing looks for them
s  decide later
t  read the golden's runs and the candidate's in full
q  stop; what you have decided stays, as it does after Ctrl-C or Ctrl-D"""
_WHY_ACCEPT = (
    "Accept if the prompt or tools have changed, or the application is to adopt this candidate: "
    "a test is stale offline until its golden has the new requests."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection(parser, "only this candidate's runs")


def run(options: argparse.Namespace) -> int:
    if not keys.has_terminal():
        raise ReplayError(_without_terminal(options))
    entries = selected(options)
    found = pending(entries)
    review = _Review(options, found)
    if not review.total:
        _say(f"Nothing to review: {'no stored run awaits a decision' if entries else none_stored(options)}")
    try:
        review.step_through()
    except EOFError:
        pass
    finally:
        review.sum_up()
    if found.errors:
        raise ReplayError("\n".join(found.errors))
    return 0


def _without_terminal(options: argparse.Namespace) -> str:
    folder = files.shown(folder_of(options))
    source = [f"--from={folder}"] if options.folder else []
    return (
        "review needs a terminal, and its input or output is not one.\n"
        f"  To see the differences, offline: {shlex.join(['pytest', f'--replay-from={folder}'])}\n"
        f"  To accept a test's runs: {shlex.join(['pytest-replay', 'accept', 'TEST', *source])}\n"
        f"  To accept them all: {shlex.join(['pytest-replay', 'accept', '--all', *source])}"
    )


def _say(text: str, colour: str | None = None) -> None:
    click.echo(keys.styled(safe(text), colour) if colour else safe(text))


class _Review:
    def __init__(self, options: argparse.Namespace, found: Pending) -> None:
        self._options, self._found = options, found
        self._entries = [*found.differing, *(entry for group in found.matching.values() for entry in group)]
        self._done: dict[StoredHeader, str] = {}
        self.total = len(self._entries)

    def step_through(self) -> None:
        """Raises EOFError where the user quits."""
        for entry in self._found.differing:
            self._one(entry)
        for name, group in self._found.matching.items():
            self._group(name, [entry for entry in group if entry not in self._done])

    def sum_up(self) -> None:
        counts = Counter(self._done.values()) + Counter({"not reviewed": self.total - len(self._done)})
        if counts:
            _say("")
            _say(tally(counts.items()))
        if outdated := list(dict.fromkeys(entry.test for entry in self._found.outdated)):
            folder = shlex.quote(f"--replay-from={files.shown(folder_of(self._options))}")
            _say(f"Left out, as the golden has changed since the comparison: {listed(outdated)}")
            _say(f"  To compare those runs with today's golden, offline: pytest {folder}")

    def _group(self, name: str, entries: Sequence[StoredHeader]) -> None:
        """Asks once for all the tests that match: a key for each would teach the user to accept without looking."""
        key = "o"
        if len(entries) > 1:
            _say("")
            _say(f"{plural(len(entries), 'test')} made the same commits with {name}:", "green")
            for entry in entries:
                others = self._rivals(entry)
                _say(f"  {entry.test}   also stored: {_named(others)}" if others else f"  {entry.test}")
            _say(_WHY_ACCEPT)
            key = _ask(_GROUP_KEYS)
        for entry in entries:
            if key == "o":
                self._one(entry)
            elif key == "s":
                self._done[entry] = "skipped"
            elif (stored := self._read(entry)) and not self._decide(entry, stored, "a"):
                self._done[entry] = "refused"

    def _one(self, entry: StoredHeader) -> None:
        if entry in self._done or not (stored := self._read(entry)):
            return
        self._show(entry, stored)
        while entry not in self._done:
            _say(f"{entry.test}, {entry.name}:")  # the heading may have scrolled away
            key = _ask(_KEYS)
            if key == "?":
                click.echo(_HELP)
            elif key == "t":
                sides = ("\n".join(timeline(each, full=True)) for each in (stored.golden, stored.cassette))
                click.echo_via_pager("GOLDEN {}\n\nCANDIDATE {}".format(*sides))
            else:
                self._decide(entry, stored, key)

    def _read(self, entry: StoredHeader) -> Stored | None:
        """A review can take long, and the files may have changed since it began."""
        try:
            stored = Stored.read(entry.path)
        except ReplayError as error:
            _say(f"passed over {entry.name} for {entry.test}: {error}", "yellow")
        else:
            if stored.cassette.digest == self._found.digests[entry]:
                return stored
            _say(f"passed over {entry.name} for {entry.test}: it has been compared again since this began", "yellow")
        self._done[entry] = "passed over"
        return None

    def _show(self, entry: StoredHeader, stored: Stored) -> None:
        headline, _, evidence = failure_text(rejudged(stored), whole=True).partition("\n")
        _say("")
        _say(f"[{len(self._done) + 1}/{self.total}] {files.shown(entry.path)}")
        _say(headline, {"same": "green", "unproven": "yellow"}.get(entry.verdict, "red"))
        if evidence:
            click.echo(evidence)
        if entry.verdict == "same":
            _say(f"  {_WHY_ACCEPT}")
        if others := self._rivals(entry):
            _say(f"  also stored for this test: {_named(others)}")
        if objection := stored.objection(allow_fewer_runs=self._options.allow_fewer_runs):
            _say(f"  cannot be accepted: {objection}", "yellow")

    def _decide(self, entry: StoredHeader, stored: Stored, key: str) -> bool:
        """Carries out the choice. Returns False if accepting or rejecting failed."""
        try:
            if key == "a":
                _say(accepted(stored, self._options), "green")
            elif key == "r":
                _say(f"rejected; the runs are kept in {files.shown(stored.reject())}")
        except ReplayError as error:
            _say(f"not {'accepted' if key == 'a' else 'rejected'}: {entry.test}: {error}", "red")
            return False
        self._done[entry] = {"a": "accepted", "r": "rejected", "s": "skipped"}[key]
        for rival in self._rivals(entry) if key == "a" else ():
            self._done[rival] = "passed over"
            _say(f"passed over {rival.name}, which was compared with the old golden")
        return True

    def _rivals(self, entry: StoredHeader) -> list[StoredHeader]:
        """The test's other candidates that could still be accepted."""
        others = (each for each in self._entries if each.test == entry.test and each != entry)
        return [each for each in others if self._done.get(each) in (None, "skipped")]


def _named(entries: Sequence[StoredHeader]) -> str:
    return ", ".join(f"{each.name} ({each.verdict})" for each in entries)


def _ask(choices: dict[str, str]) -> str:
    if (key := keys.ask(choices)) == "q":
        raise EOFError
    return key
