PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNELS := torchmetrics_lite/_kernels
LOOPS := $(wildcard $(addprefix $(KERNELS)/,*/cpu_*.py numba_blocks/*.py */records.py */codes.py */columns.py tally.py modes.py))

.PHONY: demo kernels test test-exhaustive lint bench coverage gpu-check gpu-test gpu-bench test-oldest test-install

demo: $(VENV)/has-examples
	$(BIN)/python examples/mnist.py

# In place, with the Numba of PYTHON. The other targets need no such step, as installing the package builds them.
kernels:
	$(PYTHON) build_kernels.py

test: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m "not exhaustive"

test-exhaustive: $(VENV)/has-test
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m exhaustive

lint: $(VENV)/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(PARTS)

coverage: $(VENV)/has-test
	$(BIN)/python -m benchmarks.coverage $(OPTIONS)
	$(BIN)/python -m benchmarks.false_alarms
	$(BIN)/python -m benchmarks.leaderboards

# Each half uses the Python and the packages that are there, and no network. One that still runs after 420 s is
# interrupted, prints what it has and fails; 15 s later it is killed.
TIME_LIMIT ?= timeout --foreground --verbose --signal=INT --kill-after=15 420

# One after the other even under -j, as the benchmark needs the device to itself. It runs even if a test has failed.
gpu-check:
	$(MAKE) --jobs=1 --keep-going gpu-test gpu-bench

gpu-test:
	@$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA device')"
	$(TIME_LIMIT) $(PYTHON) -m pytest -q tests -m cuda --continue-on-collection-errors $$($(PYTHON) -c "import os, xdist; print('--maxschedchunk 1 -n', min(12, os.cpu_count()))" 2>/dev/null)

gpu-bench:
	$(TIME_LIMIT) $(PYTHON) -m benchmarks --device cuda --start-within 240 $(PARTS)

# The oldest versions that pyproject.toml allows, and then that torch with a NumPy that is newer than it.
# torch 2.6 brings Triton 3.2, so the CUDA kernels' tests skip.
OLDEST_PYTHON ?= python3.10
OLDEST_PINS := torch==2.6.* numpy==1.26.* numba==0.61.* llvmlite==0.44.* matplotlib==3.8.*

test-oldest:
	$(MAKE) test test-exhaustive PYTHON=$(OLDEST_PYTHON) VENV=.venv-oldest PINS="$(OLDEST_PINS)"
	$(MAKE) test VENV=.venv-old-torch PINS="torch==2.6.* numpy==2.3.*"

test-install: $(VENV)/has-test
	$(BIN)/python -m tests.project.check_install

$(VENV)/has-%: pyproject.toml setup.py build_kernels.py $(LOOPS)
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]" $(PINS)
	touch $@
