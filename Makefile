PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install)

# On Linux, PyPI's torch is 4.5 GB with its CUDA, so PyTorch's CPU build is tried first, unless there is
# an NVIDIA driver or an index of your own. `make TORCH_INDEX=` goes straight to the usual index.
OWN_INDEX = $(PIP_INDEX_URL)$(UV_INDEX_URL)$(UV_DEFAULT_INDEX)$(shell $(PYTHON) -m pip config list 2>/dev/null | grep -o '[.]index-url')
TORCH_INDEX ?= $(if $(filter-out Linux,$(shell uname))$(shell command -v nvidia-smi)$(OWN_INDEX),,https://download.pytorch.org/whl/cpu)

.PHONY: install demo test quick lint soak bench pins

install: $(VENV)/.installed$(EXTRAS:%=-%)

demo: $(VENV)/.installed
	$(BIN)/douse demo

# Many tests wait on a broker or a timeout, so three at once suit even two cores. In the files'
# own order, the long end-to-end tests start early. Torch's idle threads must not spin meanwhile.
test: export OMP_WAIT_POLICY = PASSIVE
test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

quick: $(VENV)/.installed-dev
	$(BIN)/pytest -m "not slow" tests/schemas tests/models/text tests/workers/core tests/workers/stream \
		tests/workers/offline/dumps tests/test_doors.py tests/test_layout.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

soak: $(VENV)/.installed-dev
	PYTHONPATH=tests $(BIN)/python -m support.chaos 1000000 60

# docs/models.md says what the folder DATA holds.
REDDIT = $(DATA)/dumps/reddit-2006-q1.zst
TRAIN = $(DATA)/jigsaw/train.csv.xz
TEST = $(DATA)/jigsaw/test.csv.xz
bench: export PYTHONPATH = tests
bench: $(VENV)/.installed-bench
	$(if $(DATA),,$(error usage: make bench DATA=FOLDER))
	$(BIN)/python benchmarks/scorers.py $(DATA)
	$(BIN)/python benchmarks/gpu.py $(REDDIT) $(TEST)
	$(BIN)/python benchmarks/stream.py $(REDDIT)
	$(BIN)/python benchmarks/rules.py $(REDDIT)
	$(BIN)/python benchmarks/backlog.py $(REDDIT)
	$(BIN)/python benchmarks/http_door.py $(REDDIT)
	$(BIN)/python benchmarks/one_comment.py $(REDDIT)
	$(BIN)/python benchmarks/replay.py rate $(REDDIT)
	$(BIN)/python benchmarks/replay.py cores $(TRAIN)
	$(BIN)/python benchmarks/replay.py memory --model linear
	$(BIN)/python benchmarks/desk.py
	$(BIN)/python benchmarks/commands.py $(TRAIN)

pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --no-emit-package douse --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("douse needs Python 3.11 or newer: make PYTHON=...")'
	$(if $(shell command -v uv),uv venv --seed --python $(PYTHON),$(PYTHON) -m venv) $(VENV)

# The next step keeps this torch, since X+cpu meets a pin of X, and adds what it depends on.
$(VENV)/.torch: constraints.txt | $(BIN)/python
	@test -z '$(TORCH_INDEX)' || { echo "Installing torch"; \
		PIP_RETRIES=0 PIP_DEFAULT_TIMEOUT=10 UV_HTTP_RETRIES=0 UV_HTTP_TIMEOUT=10 \
		$(PIP) --constraint constraints.txt --no-deps --index-url '$(TORCH_INDEX)' torch >$@.log 2>&1; } || \
		echo "TORCH_INDEX gave no torch ($@.log says why), so it comes from the usual index, with CUDA."
	@touch $@

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/.torch
	$(PIP) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(VENV)/.torch
	$(PIP) --constraint constraints.txt --editable '.[$*]'
	@touch $@
