"""Which programs a command line starts, and which of those we need not see into."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

_ONLY_LOOK = frozenset(
    "[ basename bc cat cd cmp cut date df diff dirname du echo egrep exit expr false fgrep file find getconf grep "
    "head hostname id jq ls lsb_release lscpu md5sum nl nproc printenv printf ps pwd readlink realpath rev rg sed seq "
    "sha256sum sleep sort stat sw_vers tail test tr tree true uname uniq wc which whoami".split()
)
_WRITING_OPTION = {
    "find": r"-(delete|exec|ok|fprint).*",
    "sed": r"-[a-zA-Z]*i.*|--in-place.*",
    "sort": r"-o.*|--output.*",
}
_GIT_LOOKS = re.compile(
    r"(-[Cc] \S+ |--\S+ )*((blame|cat-file|config (--get|--list)|describe|diff|for-each-ref|grep|log|ls-files|ls-tree"
    r"|merge-base|remote get-url|rev-list|rev-parse|shortlog|show|status|version)\b"
    r"|(branch( -[arv]+| --list| --show-current)*|remote( -v)?|tag( -l)?|config [\w.]+)$)"
)
# At a command's start: a program that takes no HTTP proxy, or is told not to.
_GOES_ROUND = re.compile(
    r"(?:\A|[;&|(`\n])\s*(?:\S*/)?(?:(?P<never>ssh|scp|sftp|sendmail|telnet)\s|(?P<told>curl|wget)\s[^;&|\n]*?(?<!\S)"
    r"(?:--no-?proxy|--proxy|-x|--socks\w*)[\s=]|env\s+-i?\s+(?:\w+=\S*\s+)*(?:\S*/)?(?P<bare>curl|wget|node|python)"
    r"|(?i:no_proxy|https?_proxy)=\S*\s+(?P<unset>curl|wget)\s)"
)
_SHELLS = ("sh", "bash", "dash", "zsh")
_KEYWORDS = frozenset("! { case for function if until while".split())
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""")
_HEREDOC = re.compile(r"""<<-? ?['"]?(\w+)['"]?([^\n]*)\n.*?^\t*\1$""", re.DOTALL | re.MULTILINE)
_HARMLESS_REDIRECT = re.compile(r"\d?>&\d|[\d&]?>>? ?/dev/null")


class Needs(NamedTuple):
    """What the programs of one command need of us. `programs` leaves out those that only look."""

    name: str
    programs: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    going_round: str | None = None
    may_not_join: bool = False  # whether one of its Pythons is not this one, and so may be too old


def needs_of(command: Any, shell: bool = False) -> Needs:
    commands = commands_in(command, shell)
    acting = [words for words in commands if not only_looks(words)]
    pythons = [words for words in acting if can_join(words)]
    return Needs(
        name_of((acting or commands or [["sh"]])[0]),
        tuple(name_of(words) for words in acting if words not in pythons),
        tuple(map(name_of, pythons)),
        going_round(command, shell) if acting else None,
        any(os.path.realpath(words[0]) != os.path.realpath(sys.executable) for words in pythons),
    )


def commands_in(command: Any, shell: bool = False) -> list[list[str]]:
    """The words of each. A shell line that is more than plain commands in a row is given as the shell alone."""
    words = _words(command)
    if shell or _is_shell(words):
        return list(_in_line(words[0 if shell else 2]))
    return [words] if words else []


def _in_line(line: str) -> Iterator[list[str]]:
    line = _QUOTED.sub(lambda found: re.sub(r"[<>&()]", "_", found[0]) if "$(" not in found[0] else found[0], line)
    lexer = shlex.shlex(_HARMLESS_REDIRECT.sub(" ", line).replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    try:
        for word in [*lexer, ";"]:
            if word in (";", "&&", "||", "|"):
                yield from filter(None, [words])
                words = []
            elif re.search(r"`|\$\(|^[<>&()]*[>&()][<>&()]*$|^PYTHONPATH=", word) or (not words and word in _KEYWORDS):
                yield ["sh"]
                return
            elif words or not re.match(r"\w+=", word):  # a variable may hold a secret, and must not be shown
                words.append(word)
    except ValueError:
        yield ["sh"]


def going_round(command: Any, shell: bool = False) -> str | None:
    """A program in the command that is sure to ignore our proxy."""
    words = _words(command)
    is_line = shell or _is_shell(words)
    line = words[0 if shell else 2] if is_line else " ".join(re.sub(r"[;&|(`\n]", " ", word) for word in words)
    found = _GOES_ROUND.search(_QUOTED.sub("_", _HEREDOC.sub(r"\2", line)) + " " if is_line else line + " ")
    return found and found[str(found.lastgroup)]


def _words(command: Any) -> list[str]:
    return [os.fsdecode(each) for each in ([command] if isinstance(command, str | bytes | os.PathLike) else command)]


def _is_shell(words: Sequence[str]) -> bool:
    return bool(words[2:] and name_of(words) in _SHELLS and re.fullmatch(r"-\w*c", words[1]))


def name_of(words: Sequence[str]) -> str:
    return os.path.basename(words[0])


def only_looks(words: Sequence[str]) -> bool:
    name, arguments = name_of(words), list(words[1:])
    if name == "git" and _GIT_LOOKS.match(" ".join(each.replace(" ", "_") for each in arguments)):
        return True
    writes = any(re.fullmatch(_WRITING_OPTION[name], each) for each in arguments) if name in _WRITING_OPTION else False
    return arguments == ["--version"] or (name in _ONLY_LOOK and not writes)


def can_join(words: Sequence[str]) -> bool:
    """Whether it is Python, started so that it will import `sitecustomize` from PYTHONPATH."""
    line = list(words)
    if not name_of(words).startswith("python"):
        import shutil  # not at the top, where every Python child would pay for it

        line = []
        with suppress(OSError), open(shutil.which(words[0]) or words[0], "rb") as file:
            line = file.readline(300).decode("latin-1").partition("#!")[2].replace("/usr/bin/env ", "").split()
    if not (line and re.fullmatch(r"python[\d.]*", name_of(line))):
        return False
    for option in line[1:]:
        if re.match(r"-[bBdiOPqsuvx]*[EIS]", option):
            return False
        if option in ("-c", "-m"):
            break
    return True
