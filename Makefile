PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

export LITELLM_LOCAL_MODEL_COST_MAP := True

.PHONY: demo test check live bench

demo: .venv/base
	$(BIN)/python examples/demo.py

test: .venv/dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

check: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# LIVE=--short runs less; LIVE=--update replaces the examples' cassettes.
live: .venv/dev
	$(BIN)/python examples/live.py $(LIVE)

bench: .venv/dev
	for script in benchmarks/[a-z]*.py; do echo "## $$script"; PYTHONPATH=. $(BIN)/python $$script || exit 1; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/base
