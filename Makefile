PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

.PHONY: install demo test quick lint soak bench pins

install: $(VENV)/.installed

demo: $(VENV)/.installed
	$(BIN)/douse demo

# Many tests wait on a broker or a timeout, so three at once suit even two cores.
test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile

quick: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow" tests/schemas tests/models/text tests/workers/core tests/workers/stream \
		tests/workers/offline/dumps tests/test_doors.py tests/test_layout.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

soak: $(VENV)/.installed-dev
	PYTHONPATH=tests $(BIN)/python -m support.chaos 1000000 60

# docs/performance.md says which files these are.
bench: export PYTHONPATH = tests
bench: $(VENV)/.installed-bench
	$(if $(and $(REDDIT),$(TRAIN),$(TEST)),,$(error usage: make bench REDDIT=FILE TRAIN=FILE TEST=FILE))
	$(BIN)/python benchmarks/scorers.py $(REDDIT) $(TEST)
	$(BIN)/python benchmarks/gpu.py $(REDDIT) $(TEST)
	$(BIN)/python benchmarks/stream.py $(REDDIT)
	$(BIN)/python benchmarks/rules.py $(REDDIT)
	$(BIN)/python benchmarks/backlog.py $(REDDIT)
	$(BIN)/python benchmarks/http_door.py $(REDDIT)
	$(BIN)/python benchmarks/replay.py rate $(TRAIN)
	$(BIN)/python benchmarks/replay.py cores $(TRAIN)
	$(BIN)/python benchmarks/replay.py memory --model linear
	$(BIN)/python benchmarks/commands.py $(TRAIN)

pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --no-emit-package douse --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("douse needs Python 3.11 or newer: make PYTHON=...")'
	$(if $(shell command -v uv),uv venv --python $(PYTHON),$(PYTHON) -m venv) $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --constraint constraints.txt --editable '.[$*]'
	@touch $@
