PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint pins.txt

.PHONY: demo test test-lowest lint pins

demo: $(VENV)/has-package
	$(BIN)/fewnode demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The tests with the oldest versions that pyproject.toml allows. That PyTorch is a download of several GB.
test-lowest: $(VENV)/has-extras
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --clear build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct --editable '.[baselines,databases,text]'
	$(BIN)/uv pip install --python build/lowest hypothesis pytest scikit-network
	build/lowest/bin/pytest $(addprefix tests/,api cli core features formats io labelling labels methods questions report storage tables)

lint: $(VENV)/has-extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Records what is installed. The "+cpu" of a PyTorch build is not a version that PyPI knows.
pins:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > pins.txt

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml pins.txt | $(BIN)/python
	@echo "Installing fewnode into $(VENV). The first time, this takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/has-extras: pyproject.toml pins.txt | $(BIN)/python
	@echo "Installing fewnode and its extras into $(VENV). The first time, this takes a few minutes."
	$(INSTALL) --editable '.[baselines,databases,text,ray,dev]'
	@touch $@ $(VENV)/has-package
