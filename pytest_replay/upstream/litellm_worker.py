"""The process in which litellm runs: JSON lines in on stdin, JSON lines out on stdout. It ends with its stdin.

litellm is kept out of the test's process because importing it is slow, loads `.env`, and can crash the
interpreter at exit; and because its own requests must not be captured.
"""

import asyncio
import json
import os
import signal
import sys
import threading
from typing import Any, TextIO

from pytest_replay.upstream.keys import CANDIDATE_KEY, PLACEHOLDER

_NOT_OPTIONS = ("model", "messages", "api_base", "api_key")
# Providers that sign in by other means than an API key, where a placeholder would be taken for a token.
_KEYLESS = ("bedrock", "vertex", "sagemaker", "ollama")


class _Worker:
    def __init__(self, out: TextIO) -> None:
        import litellm

        litellm.telemetry = False
        litellm.suppress_debug_info = True
        self._litellm, self._out = litellm, out
        self._dropped: dict[str, list[str]] = {}

    async def answer(self, line: str) -> None:
        job = json.loads(line)
        try:
            outcome = await self._complete(job["arguments"])
        except Exception as error:
            status = getattr(error, "status_code", None)
            outcome = {
                "status": status if isinstance(status, int) and status >= 400 else 500,
                "error": str(error),
                "headers": _retry_headers(error),
            }
        self._out.write(json.dumps({"id": job["id"], **outcome}, default=str) + "\n")
        self._out.flush()

    async def _complete(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if dropped := self._dropped_options(arguments):
            return {"status": 400, "refused": dropped}
        if key := os.environ.get(CANDIDATE_KEY) or self._stand_in_key(arguments):
            arguments["api_key"] = key
        # The application's own SDK retries, as it would with its own provider.
        reply = await self._litellm.acompletion(**arguments, num_retries=0, max_retries=0)
        return {"reply": reply.model_dump(warnings=False)}

    def _stand_in_key(self, arguments: dict[str, Any]) -> str | None:
        """A server of the user's own may need no key, though litellm insists on one."""
        if "api_base" not in arguments or arguments["model"].startswith(_KEYLESS):
            return None
        missing = self._litellm.validate_environment(arguments["model"])["missing_keys"]
        return PLACEHOLDER if any(name.endswith("KEY") for name in missing) else None

    def _dropped_options(self, arguments: dict[str, Any]) -> list[str]:
        """Options that litellm refuses for this model, or would leave out without a word."""
        options = {name: value for name, value in arguments.items() if name not in _NOT_OPTIONS}
        key = json.dumps([arguments["model"], options], sort_keys=True)
        if key not in self._dropped:
            model, provider, *_ = self._litellm.get_llm_provider(arguments["model"])

            def sent(given: dict[str, Any]) -> Any:
                copy = json.loads(json.dumps(given))
                return self._litellm.get_optional_params(
                    model=model, custom_llm_provider=provider, drop_params=True, **copy
                )

            whole = sent(options)
            self._dropped[key] = [
                name
                for name, value in options.items()
                # A value that is the provider's default shows in the request with or without the option.
                if whole.get(name) != value and sent({k: v for k, v in options.items() if k != name}) == whole
            ]
        return self._dropped[key]


def _retry_headers(error: Exception) -> dict[str, str]:
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
    return {name.lower(): value for name, value in headers.items() if name.lower().startswith("retry-after")}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for pytest, which then closes our stdin
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # litellm prints
    worker, loop = _Worker(out), asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    for line in sys.stdin:
        asyncio.run_coroutine_threadsafe(worker.answer(line), loop)
    os._exit(0)


if __name__ == "__main__":
    main()
