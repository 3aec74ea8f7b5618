"""Starts the witness in a Python child, and then gives way to the `sitecustomize` that it would have had."""

import importlib
import importlib.util
import os
import sys

if __name__ == "sitecustomize":
    importlib.import_module("replay_witness").install()
    sys.path[:] = [each for each in sys.path if each != os.path.dirname(__file__)]
    _this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = _this
