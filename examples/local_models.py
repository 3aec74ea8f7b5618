"""Serves two small real models from Ollama on loopback, for as long as a `with` block lasts."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

LARGE, SMALL = "smollm2-360m", "smollm2-135m"
SOURCES = {LARGE: "HuggingFaceTB/SmolLM2-360M-Instruct", SMALL: "HuggingFaceTB/SmolLM2-135M-Instruct"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pytest-replay-divergence"
MODELFILE = '''FROM .
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 1024
'''


def _ollama():
    own = CACHE / "ollama" / "bin" / "ollama"
    if found := shutil.which("ollama") or shutil.which(own):
        return found
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        sys.exit("This needs ollama on PATH, or micromamba, mamba or conda to install it from conda-forge.")
    print("Installing Ollama from conda-forge", flush=True)
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([installer, "create", "-qy", "-p", own.parents[1], *channel, "ollama=*=cpu*"], check=True)
    return own


def _load(ollama, name, environment):
    from huggingface_hub import snapshot_download

    if subprocess.run([ollama, "show", name], env=environment, capture_output=True).returncode == 0:
        return
    print(f"Loading {SOURCES[name]}", flush=True)
    wanted = ["config.json", "tokenizer*.json", "special_tokens_map.json", "model.safetensors"]
    with tempfile.TemporaryDirectory() as folder:
        # Ollama does not follow the links that the hub's cache is made of.
        shutil.copytree(snapshot_download(SOURCES[name], allow_patterns=wanted), folder, dirs_exist_ok=True)
        Path(folder, "Modelfile").write_text(MODELFILE)
        made = subprocess.run([ollama, "create", name], cwd=folder, env=environment, capture_output=True, text=True)
    if made.returncode:
        sys.exit(f"Ollama could not load {name}: {made.stderr[-1000:]}")


@contextmanager
def serving():
    """Gives the server's URL."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    ollama = _ollama()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {**os.environ, "OLLAMA_HOST": host, "OLLAMA_MODELS": str(CACHE / "models"), "OLLAMA_NO_CLOUD": "1"}
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "ollama.log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=environment, stdout=log, stderr=log)
    try:
        for _ in range(150):
            if subprocess.run([ollama, "list"], env=environment, capture_output=True).returncode == 0:
                break
            time.sleep(0.2)
        else:
            sys.exit(f"Ollama did not start; see {CACHE / 'ollama.log'}")
        for name in SOURCES:
            _load(ollama, name, environment)
        yield f"http://{host}"
    finally:
        server.terminate()
        server.wait(30)
