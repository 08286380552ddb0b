# Every target does its own set-up, in .venv. It needs only the Python of .python-version.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: demo test lint docs experiments bench clean

demo: $(READY)
	$(BIN)/skstream-ep evaluate --model multihorizon --model ceepce --model awe --plot demo.png

test: $(READY)
	$(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 4 $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/python docs/build_api.py

# For example: make experiments ARGS="--data my/folder", or ARGS=--quick.
experiments: $(READY)
	for paper in ceepce edw imdwe wsec fcd; do $(BIN)/python -m experiments.$$paper $(ARGS) || exit; done

bench: $(VENV)/.peers
	$(BIN)/python -m experiments.bench $(ARGS)

clean:
	rm -rf $(VENV) demo.png experiments/results .numba_cache .pytest_cache .mypy_cache .ruff_cache

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[dev]"
	touch $@

# capymoa is wanted only for the MOA jar inside it.
$(VENV)/.peers: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[peers]"
	$(BIN)/python -m pip install --quiet --no-deps capymoa==0.15.1
	touch $@
