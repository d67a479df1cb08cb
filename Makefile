# Each target sets up what it needs in .venv. CmdStan installs itself on first use.
PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/.installed
PEERS := .venv-peers/.installed

.PHONY: env demo california study national test lint validate bench notebooks stan

env: $(ENV)

$(ENV): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(ENV)
	$(BIN)/pgmkit demo

california study national: $(ENV)
	$(BIN)/python -m pgmkit.studies.$@ $(ARGS)

test: $(ENV)
	$(BIN)/pytest $(ARGS)

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: $(ENV)
	$(BIN)/pytest -m validate $(ARGS)

notebooks: $(ENV)
	$(BIN)/python notebooks/run.py

stan: $(ENV)
	$(BIN)/python -m pgmkit.studies.programs stan/models

$(PEERS): $(wildcard benchmarks/requirements-*.txt)
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet $(addprefix -r ,$^)
	touch $@

bench: $(ENV) $(PEERS)
	$(BIN)/python -m benchmarks.sampling --peer-python .venv-peers/bin/python $(ARGS)
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.networks --peers .venv-peers/bin/python
