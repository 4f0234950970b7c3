PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-exhaustive lint bench coverage gpu-check gpu-test gpu-bench test-oldest test-install

demo: $(VENV)/has-examples
	$(BIN)/python examples/mnist.py

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m "not exhaustive"

test-exhaustive: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal --all-kernels

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(PARTS)

coverage: $(VENV)/has-test
	$(BIN)/python -m benchmarks.coverage $(OPTIONS)
	$(BIN)/python -m benchmarks.false_alarms

# Each half uses the Python and the packages that are there, and no network. One that still runs after 420 s is
# interrupted, prints what it has and fails; 15 s later it is killed.
TIME_LIMIT ?= timeout --foreground --verbose --signal=INT --kill-after=15 420

# One after the other even under -j, as the benchmark needs the device to itself.
gpu-check:
	$(MAKE) gpu-test
	$(MAKE) gpu-bench

gpu-test:
	@$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device')"
	$(TIME_LIMIT) $(PYTHON) -m pytest -q tests -m cuda --continue-on-collection-errors $$($(PYTHON) -c "import os, xdist; print('--maxschedchunk 1 -n', min(12, os.cpu_count()))" 2>/dev/null)

gpu-bench:
	$(TIME_LIMIT) $(PYTHON) -m benchmarks --device cuda --start-within 240 $(PARTS)

# The oldest versions that pyproject.toml allows. torch 2.6 brings Triton 3.2, so the CUDA kernels' tests skip.
OLDEST_PYTHON ?= python3.10
OLDEST_VENV ?= .venv-oldest
OLDEST_PINS := torch==2.6.* numpy==1.26.* numba==0.61.* matplotlib==3.8.*

test-oldest:
	$(MAKE) test-exhaustive PYTHON=$(OLDEST_PYTHON) VENV=$(OLDEST_VENV) PINS="$(OLDEST_PINS)"

test-install: $(VENV)/has-test
	$(BIN)/python -m tests.project.check_install

$(VENV)/has-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@
