"""From --replay-model, --replay-prompt and --replay-from to the candidates."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_replay.cassette import files
from pytest_replay.cassette.events import Origin, Swap
from pytest_replay.dialects.edits import ANY_MODEL
from pytest_replay.errors import ReplayError
from pytest_replay.formats.text import decode_text
from pytest_replay.formats.values import digest


@dataclass(frozen=True)
class Candidate:
    """`arguments` would run it again. `stored` holds its cassettes, under --replay-from."""

    name: str
    swap: Swap = field(default_factory=Swap)
    arguments: tuple[str, ...] = ()
    stored: dict[str, Path] = field(default_factory=dict)
    folders: tuple[Path, ...] = ()  # those in which its cassettes may lie as the suite's do
    prompt_files: dict[Path, str] = field(default_factory=dict)  # each with a digest of its text, as it was read
    asked: "Candidate | None" = None  # under --replay-from, the swap by which the user chose it

    def file_of(self, test: str, place: Path) -> Path | None:
        """By its place where the id is unknown: the file may be damaged, or the root may have moved."""
        return self.stored.get(test) or next((f / place for f in self.folders if (f / place).is_file()), None)


def swapped(models: list[str], prompts: list[str], folder: Path) -> list[Candidate]:
    """Each model with each prompt."""
    by_model = [Candidate(text, Swap(_models(text)), (f"--replay-model={text}",)) for text in dict.fromkeys(models)]
    by_prompt = [
        Candidate(
            Path(text.rpartition("=")[2]).name,
            prompt_swap(text, folder, "--replay-prompt"),
            (f"--replay-prompt={text}",),
            prompt_files={folder / name: digest(read_prompt(folder / name, name)) for name in _names(text, folder)},
        )
        for text in dict.fromkeys(prompts)
    ]
    both = [
        replace(
            p,
            name=f"{m.name}+{p.name}",
            swap=replace(p.swap, models=m.swap.models),
            arguments=m.arguments + p.arguments,
        )
        for m in by_model
        for p in by_prompt
    ]
    found = both or by_model or by_prompt
    names = [candidate.name for candidate in found]
    if len(set(names)) < len(names):
        raise ReplayError("two --replay-prompt files have the same name, which names their candidates; rename one")
    return found


def _models(text: str) -> dict[str, str]:
    pairs = [[side.strip() for side in pair.split("=")] for pair in text.split(",")]
    pairs = [[ANY_MODEL, *pairs[0]]] if len(pairs) == len(pairs[0]) == 1 else pairs
    if not all(len(pair) == 2 and all(pair) for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise ReplayError(
            f"--replay-model takes NEW, or OLD=NEW[,OLD=NEW] with each OLD once, not {text!r}. "
            f"For several candidates, repeat the option"
        )
    return dict(pairs)


def prompt_swap(text: str, folder: Path, option: str) -> Swap:
    """`text` is the value of that option: NEW_FILE or OLD_FILE=NEW_FILE."""
    names = _names(text, folder)
    if len(names) > 2 or not all(names):
        raise ReplayError(f"{option} takes NEW_FILE or OLD_FILE=NEW_FILE, not {text!r}")
    prompts = []
    for name in reversed(names):
        try:
            prompts.append(read_prompt(folder / name, name))
        except ReplayError as error:
            raise ReplayError(f"{option}: {error}") from None
        if not prompts[-1].strip():
            raise ReplayError(f"{option}: {name} is empty")
    return Swap({}, *prompts)


def _names(text: str, folder: Path) -> list[str]:
    return [text] if (folder / text).is_file() else text.split("=")


def read_prompt(path: Path, name: str) -> str:
    """Editors end a file with a line end, which a prompt in the application's code rarely has."""
    return decode_text(files.read_bytes(path), name).removesuffix("\n")


def edited_prompt(path: Path, origin: Origin | None) -> str | None:
    """Why the runs stored at `path` no longer speak for their candidate. A file that is not here may be as it was."""
    for relative, then in origin.prompt_files.items() if origin else ():
        file = Path(os.path.normpath(path.parent / relative))
        if file.is_file() and digest(read_prompt(file, files.shown(file))) != then:
            return f"{files.shown(file)} has been edited since its stored runs were made; compare it again"
    return None


def stored(folder: Path, argument: str, asked: list[Candidate]) -> list[Candidate]:
    """The candidates whose runs are in `folder`. A folder of goldens is one candidate, named after it."""
    only = {each.name: each for each in asked}
    found: dict[str, dict[str, Path]] = {}
    for path, header in files.find(folder):
        found.setdefault(header.candidate.name if header.candidate else folder.name, {})[header.test] = path
    if not found:
        cause = "holds no candidate runs; a live comparison stores them" if folder.is_dir() else "is not a folder"
        raise ReplayError(f"--replay-from: {argument} {cause}")
    if unknown := [name for name in only if name not in found]:
        raise ReplayError(f"--replay-from: {argument} has no runs of {unknown[0]}, only of {', '.join(found)}")
    arguments = (f"--replay-from={argument}",)
    folders = {name: (folder / files.portable_name(name), folder) for name in found}
    return [
        Candidate(name, Swap(), arguments, found[name], folders[name], asked=only.get(name)) for name in only or found
    ]
