PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint pins.txt

.PHONY: demo test lint pins

demo: $(VENV)/has-package
	$(BIN)/fewnode demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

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
