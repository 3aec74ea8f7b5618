"""Tells the cassettes whose test is gone from those whose test may exist. Not being collected is never enough."""

import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Cassette
from pytest_replay.engine.store.test_source import ModuleSource
from pytest_replay.errors import ReplayError
from pytest_replay.formats.values import Json

_PROJECT_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_NOT_SEARCHED = ("__pycache__", "node_modules", "site-packages")


@dataclass(frozen=True)
class Unclaimed:
    """A cassette that no collected test has as its golden. `doubt` says why it must be kept all the same."""

    path: Path
    digest: str | None = None
    doubt: str | None = None


@dataclass(frozen=True)
class _Test:
    parameters: list[str]
    is_hooked: bool
    golden: Path


class Orphans:
    """From what plugin/listing/tests.py found. With `cases`, a test has no cases but those collected here."""

    def __init__(self, found: dict[str, Json], cases: bool) -> None:
        self._root, self._cases = _plain(found["root"]), cases
        self._folder = _plain(found["cassettes"]) if found["cassettes"] else None
        self._asked, self._whole = [*map(_plain, found["asked"])], {*map(_plain, found["whole"])}
        self._tests: dict[tuple[Path, tuple[str, ...]], list[_Test]] = {}
        for each in found["tests"]:
            test = _Test(each["parameters"], each["is_hooked"], Path(each["golden"]))
            self._tests.setdefault((_plain(each["module"]), tuple(each["names"])), []).append(test)
        self._files = list(_files_in(self._root))
        self._source = functools.cache(ModuleSource)

    def unclaimed(self) -> Iterator[Unclaimed]:
        """Only goldens that lie where a test within the paths asked for would have them."""
        paths = list(_files_in(self._folder)) if self._folder else self._files
        claimed = {_identity(test.golden) for tests in self._tests.values() for test in tests}
        linked = {_identity(path) for path in paths if path.is_symlink()}
        for path in (each for each in paths if each.suffix == files.SUFFIX and _identity(each) not in claimed):
            module = self._module_of(path)
            if not (module and any(module.is_relative_to(each) for each in self._asked)):
                continue
            if not (path.is_file() and (header := files.read_header(path))) or header.candidate:
                continue
            if "::" not in header.test or files.name_for(header.test) != path.name:
                yield Unclaimed(path, doubt="it was not recorded here by a test")
            elif linked & {*map(_identity, (path, path.parent, path.parent.parent))}:
                yield Unclaimed(path, doubt="it is a link, or a link leads to it")
            else:
                yield self._judged(path, module)

    def _module_of(self, path: Path) -> Path | None:
        if self._folder:
            steps = [".." if step == "_up" else step for step in path.parent.relative_to(self._folder).parts]
            return _plain(f"{self._root.joinpath(*steps)}.py") if steps else None
        above = path.parent.parent
        return above.with_name(path.parent.name + ".py") if above.name == "cassettes" else None

    def _judged(self, path: Path, module: Path) -> Unclaimed:
        try:
            cassette = files.read(path)
        except ReplayError as error:
            return Unclaimed(path, doubt=f"it cannot be read: {error}")
        if nested := self._project_above(module):
            return Unclaimed(path, doubt=f"{files.shown(nested)} is a project of its own; run prune there")
        if os.path.lexists(module):
            return Unclaimed(path, cassette.digest, self._doubt_in(module, cassette))
        return Unclaimed(path, cassette.digest, self._doubt_without(module, cassette))

    def _project_above(self, module: Path) -> Path | None:
        between = (each for each in module.parents if each.is_relative_to(self._root) and each != self._root)
        return next((f for f in between if any((f / name).exists() for name in (*_PROJECT_FILES, ".git"))), None)

    def _doubt_in(self, module: Path, cassette: Cassette) -> str | None:
        names, shown = tuple(files.names_in(cassette.test)), files.shown(module)
        if module not in self._whole:
            return f"pytest skipped or left out some or all of {shown}"
        try:
            source = self._source(module)
        except (OSError, SyntaxError, ValueError):
            return f"{shown} cannot be read as Python"
        tests = self._tests.get((module, names))
        if not tests:
            return (
                f"{shown} may define the test, though pytest did not collect it" if source.may_define(names) else None
            )
        # An import takes a case's id from a file's name, which has lost some of its characters.
        is_imported = any(run.source for run in cassette.runs)
        is_fixed = source.spells_out(names, tests[0].parameters) and not tests[0].is_hooked
        if self._cases or (is_fixed and not is_imported):
            return None
        return "its test may have this case on another machine; if not, add --cases"

    def _doubt_without(self, module: Path, cassette: Cassette) -> str | None:
        recorded = cassette.test.partition("::")[0]
        if _plain(self._root / recorded) != module:
            return f"it was recorded for {recorded}, which is not known to be gone"
        if self._folder and not self._folder.resolve().is_relative_to(self._root.resolve()):
            return "replay_dir is outside this project, so it may be another project's"
        for other in self._namesakes.get(module.name, ()):
            tests = self._tests.get((other, tuple(files.names_in(cassette.test))), ())
            if not all(test.golden.exists() for test in tests) or (not tests and self._doubt_in(other, cassette)):
                return f"its test may have moved to {files.shown(other)}"
        return None

    @functools.cached_property
    def _namesakes(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self._files:
            found.setdefault(path.name, []).append(path)
        return found


def _plain(path: str | Path) -> Path:
    return Path(os.path.normpath(path))


def _identity(path: Path) -> str:
    """The same for two paths that any file system could take for one file."""
    return os.path.realpath(path).casefold()


def _files_in(folder: Path) -> Iterator[Path]:
    """Hidden folders hold tools' state, such as candidate runs. A linked folder is listed, and not entered."""
    for root, folders, names in os.walk(folder):
        is_environment = "pyvenv.cfg" in names
        folders[:] = sorted(f for f in folders if not (is_environment or f.startswith(".") or f in _NOT_SEARCHED))
        links = [name for name in folders if os.path.islink(os.path.join(root, name))]
        yield from (Path(root, name) for name in sorted(names + links))
