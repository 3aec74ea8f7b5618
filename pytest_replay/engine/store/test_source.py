"""What a test module's source says of tests that pytest did not collect here, and might elsewhere."""

import ast
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_MAKES_NAMES = {"globals", "locals", "vars", "setattr", "delattr", "exec"}
_PURE = ("range", "str", "repr", "list", "tuple", "dict", "zip")


class ModuleSource:
    """Raises OSError, SyntaxError or ValueError for a file that is not Python."""

    def __init__(self, path: Path) -> None:
        self._tree = ast.parse(path.read_bytes())

    def may_define(self, names: Sequence[str]) -> bool:
        """Whether any branch of the module could give the test that has these classes and this function."""
        return _may_define(self._tree, self._tree, names)

    def spells_out(self, names: Sequence[str], parameters: Sequence[str]) -> bool:
        """Whether the test's own decorators give each of these parameters, from constants or a corpus so named."""
        found: list[ast.AST] = [self._tree]
        for name in names:
            found = [node for scope in found for node in _bindings(scope, name)]
        if len(found) != 1 or not isinstance(found[0], _Definition):
            return False
        given = {name for each in found[0].decorator_list for name in _literal_parameters(each, self._fixed)}
        return given == set(parameters)

    @functools.cached_property
    def _fixed(self) -> set[str]:
        """The names that mean the same on every machine: `pytest`, some built-ins, and constants of those."""
        nodes = list(ast.walk(self._tree))
        if any(_binds(node, "*") for node in nodes):
            return {"pytest"}
        pure = {"pytest", *(name for name in _PURE if not any(_binds(node, name) for node in nodes))}
        decorators = [each for node in nodes if isinstance(node, _Definition) for each in node.decorator_list]
        mentions = Counter(_names_in(self._tree)) - Counter(name for each in decorators for name in _names_in(each))
        constants = set()
        for statement in self._tree.body:
            match statement:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    # Any mention but this one and the decorators' could change it.
                    is_alone = mentions[name] == 1 == sum(_binds(node, name) for node in nodes)
                    if is_alone and {*_names_in(value)} <= pure:
                        constants.add(name)
        return pure | constants


def _names_in(tree: ast.AST) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


def _within(scope: ast.AST) -> Iterator[ast.AST]:
    """Every node of the scope itself, under whatever condition."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, _Definition):
            yield from _within(node)


def _bindings(scope: ast.AST, name: str) -> list[ast.AST]:
    return [node for node in _within(scope) if _binds(node, name)]


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.alias):
        return (node.asname or node.name) == name
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return isinstance(node, _Definition) and node.name == name


def _may_define(module: ast.Module, scope: ast.AST, names: Sequence[str]) -> bool:
    if any(isinstance(node, ast.Name) and node.id in _MAKES_NAMES for node in _within(scope)):
        return True
    # What an import that always happens brings in was collected.
    branches = (node for node in ast.iter_child_nodes(scope) if not isinstance(node, ast.ImportFrom | _Definition))
    if any(_binds(node, "*") for branch in branches for node in _within(branch)):
        return True
    return any(
        not (names[1:] and isinstance(node, ast.ClassDef))
        or _may_define(module, node, names[1:])
        or any(_may_inherit(module, node, base, names[1:]) for base in node.bases)
        for node in _bindings(scope, names[0])
    )


def _may_inherit(module: ast.Module, heir: ast.ClassDef, base: ast.expr, names: Sequence[str]) -> bool:
    name = ast.unparse(base)
    if name.endswith("TestCase") or name == "object":
        return False
    found = [node for node in _bindings(module, name) if node is not heir]
    return not found or any(
        not isinstance(node, ast.ClassDef) or bool(node.bases) or _may_define(module, node, names) for node in found
    )


def _literal_parameters(decorator: ast.expr, fixed: set[str]) -> Iterator[str]:
    if not isinstance(decorator, ast.Call):
        return
    if any(each.arg == "corpus" and isinstance(each.value, ast.Constant) for each in decorator.keywords):
        yield "replay_case"
    given = [*decorator.args, *(each.value for each in decorator.keywords)]
    used = {name for each in given for name in _names_in(each)}
    if ast.unparse(decorator.func).endswith("parametrize") and decorator.args and used <= fixed:
        for node in ast.walk(decorator.args[0]):
            if isinstance(node, ast.Constant):
                yield from str(node.value).replace(",", " ").split()
