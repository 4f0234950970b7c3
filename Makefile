PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench gpu-check test-oldest test-install

demo: $(VENV)/has-examples
	$(BIN)/python examples/mnist.py

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(PARTS)

# Uses the Python and the packages that are there, and no network.
gpu-check:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'gpu-check needs a CUDA device'"
	$(PYTHON) -m pytest -q tests -m cuda $$($(PYTHON) -c "import os, xdist; print('--maxschedchunk 1 -n', min(12, os.cpu_count()))" 2>/dev/null)
	$(PYTHON) -m benchmarks --device cuda $(PARTS)

# The oldest versions that pyproject.toml allows. torch 2.11 brings Triton 3.6.
test-oldest:
	$(MAKE) test VENV=.venv-oldest PINS="torch==2.11.* numba==0.61.* numpy==2.0.* matplotlib==3.9.*"

test-install: $(VENV)/has-test
	$(BIN)/python -m tests.check_install

$(VENV)/has-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@
