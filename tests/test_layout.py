"""What import-linter cannot check of the layout in docs/architecture.md."""

import ast
from collections import Counter
from pathlib import Path

import pytest_replay

MODULES = sorted(Path(pytest_replay.__file__).parent.rglob("*.py"))


def test_no_folder_has_more_than_18_modules():
    sizes = Counter(module.parent for module in MODULES)
    assert [folder for folder, size in sizes.items() if size > 18] == []


def test_a_class_name_has_one_meaning():
    nodes = (node for module in MODULES for node in ast.parse(module.read_text()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
