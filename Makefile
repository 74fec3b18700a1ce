# Set-up only: each target installs what it needs into .venv, at the versions in envs/pins.txt.
PYTHON ?= python3
CORES ?= all
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

# Snakemake needs immutables, which has no wheel for this Python. With nothing to compile it, it runs as plain Python.
INSTALL = $(if $(shell command -v cc),,CC=true) "$(BIN)/python" -m pip install --constraint envs/pins.txt --editable
# Tests share the cores, so the threads of their jobs must not spin while they wait.
PYTEST = OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE "$(BIN)/python" -m pytest --numprocesses logical --maxprocesses 4 --dist loadfile

.PHONY: demo test test-full lint bench pins reference

demo: .venv/.has-groundflow
	"$(BIN)/snakemake" --cores $(CORES) all
	@echo "Open results/report.html"

test: .venv/.has-dev
	$(PYTEST) -m "not slow"

# What `make test` leaves out. These need Slurm, Chromium and conda, which .ci/run installs.
test-full: .venv/.has-dev .venv/.has-deepspeed
	$(PYTEST) -m slow --durations 10

lint: .venv/.has-dev
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/snakefmt" --check Snakefile rules workflow
	"$(BIN)/snakemake" --lint
	"$(BIN)/lint-imports" --no-logo
	"$(BIN)/mypy"

bench: .venv/.has-bench
	"$(BIN)/python" -m benchmarks

pins: .venv/.has-dev .venv/.has-deepspeed
	"$(BIN)/python" -m tools.pin

reference: .venv/.has-groundflow
	"$(BIN)/python" -m tools.config_reference

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Needs Python 3.15 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/.has-groundflow: pyproject.toml envs/pins.txt | .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/.has-bench .venv/.has-dev .venv/.has-deepspeed: .venv/.has-%: .venv/.has-groundflow
	$(INSTALL) ".[$*]"
	touch $@
