"""Imported once by the server that `forked` forks from."""

import gc
import importlib

_SLOW = (
    "pytest pdb pytest_asyncio.plugin pytest_replay.plugin.runner pytest_replay.plugin.suite pytest_replay.cli.main "
    "pytest_replay.dialects.builtin deepdiff requests boto3 httpcore httpcore2 h2.connection truststore "
    "openai.resources tests.forked"
)
for name in _SLOW.split():
    importlib.import_module(name)
importlib.import_module("openai").OpenAI(api_key="unused").chat.completions  # noqa: B018
gc.freeze()  # or pytest's own collections would walk, and so copy, all of it
