PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo torch test test-torch sweep lint bench goldens check-install conformance

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

demo: $(VENV)/.installed
	$(BIN)/python examples/softmax.py

# `make test` skips the tests that need torch, until this has installed it.
torch: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[test-torch]'
	$(BIN)/python -c 'import torch'

test: $(VENV)/.installed
	@$(BIN)/python -m compileall -q ascend_lang emulator templates tir_passes  # for the tests' subprocesses
	$(BIN)/python -m pytest --quiet --numprocesses=auto --dist=worksteal

test-torch: torch
	$(BIN)/python -m pytest --quiet --numprocesses=auto --dist=worksteal -m "torch and not sweep and not vendor_headers"

sweep: $(VENV)/.installed
	$(BIN)/python -m pytest --quiet --numprocesses=auto --dist=worksteal -m "" --compare-modes

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: torch
	$(BIN)/python -m benchmarks.emulator_speed
	$(BIN)/python -m benchmarks.emulator_speed --growth
	$(BIN)/python -m benchmarks.emulator_memory
	$(BIN)/python -m benchmarks.compile_time
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.optimiser
	$(BIN)/python -m benchmarks.plain_kernels
	$(BIN)/python -m benchmarks.further_kernels
	$(BIN)/python -m benchmarks.library
	$(BIN)/python -m benchmarks.widths
	$(BIN)/python -m benchmarks.indirect
	$(BIN)/python -m benchmarks.sorting
	$(BIN)/python -m benchmarks.collectives
	$(BIN)/python -m benchmarks.launch

goldens: $(VENV)/.installed
	$(BIN)/python -m pytest --quiet tests/templates/test_goldens.py tests/test_public_surface.py tests/test_generated.py --update-goldens

check-install: $(VENV)/.installed
	.ci/check-install $(BIN)/python

# Other people's kernels against their own references. Each variable is the path of a checkout that
# you trust: its Python is run. Every run that is given goes ahead, even if an earlier one fails.
TILELANG_ARGUMENTS = $(if $(TILE_KERNELS),--tile-kernels "$(TILE_KERNELS)") $(if $(TILELANG),--examples "$(TILELANG)")

ifeq ($(ASC_DEVKIT)$(TILE_KERNELS)$(TILELANG),)
conformance:
	@echo "Give at least one checkout: make conformance ASC_DEVKIT=PATH TILE_KERNELS=PATH TILELANG=PATH" >&2
	@echo "docs/vendor-samples.md and docs/porting.md say which versions. Nothing is downloaded." >&2
	@exit 2
else
conformance: $(VENV)/.installed
	@status=0; \
	$(if $(ASC_DEVKIT),$(BIN)/python -m ascend_lang.emulator.conformance "$(ASC_DEVKIT)" || status=1;) \
	$(if $(ASC_DEVKIT),$(BIN)/python -m ascend_lang.emulator.conformance "$(ASC_DEVKIT)" --suite cube || status=1;) \
	$(if $(TILE_KERNELS)$(TILELANG),$(BIN)/python -m benchmarks.tilelang_conformance $(TILELANG_ARGUMENTS) || status=1;) \
	$(if $(TILELANG),$(BIN)/python -m benchmarks.tilelang_conformance --tests "$(TILELANG)" || status=1;) \
	exit $$status
endif
