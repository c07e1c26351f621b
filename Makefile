PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test sweep lint bench goldens check-install

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

demo: $(VENV)/.installed
	$(BIN)/python examples/softmax.py

test: $(VENV)/.installed
	$(BIN)/python -m pytest --quiet --numprocesses=auto --dist=worksteal

sweep: $(VENV)/.installed
	$(BIN)/python -m pytest --quiet --numprocesses=auto --dist=worksteal -m "" --compare-modes

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.emulator_speed
	$(BIN)/python -m benchmarks.emulator_memory
	$(BIN)/python -m benchmarks.peers
	$(BIN)/python -m benchmarks.optimiser
	$(BIN)/python -m benchmarks.library
	$(BIN)/python -m benchmarks.collectives

goldens: $(VENV)/.installed
	$(BIN)/python -m pytest --quiet tests/templates/test_goldens.py tests/test_public_surface.py --update-goldens

check-install: $(VENV)/.installed
	.ci/check-install $(BIN)/python
