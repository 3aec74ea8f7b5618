"""Has a Python child join its run, and then gives way to the `sitecustomize` that it would have had.

As a script, it is the relay to an MCP server. Any version of Python must be able to read it.
"""

import importlib
import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def load(module: str) -> object:
    """From the very package that pytest runs, which this interpreter need not have."""
    path = os.path.normpath(os.path.join(HERE, "..", "..", "..", "__init__.py"))
    spec = importlib.util.spec_from_file_location("pytest_replay", path)
    assert spec and spec.loader
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return importlib.import_module("pytest_replay.intercept.joined." + module)


if __name__ == "__main__":
    vars(load("mcp_relay"))["main"]()
elif __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != HERE]
    if sys.version_info >= (3, 11) and "PYTEST_REPLAY_CHILD" in os.environ:
        vars(load("joining"))["join"]()
    _this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = _this
