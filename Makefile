PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo lab test

demo: .venv/all.installed
	$(BIN)/python examples/demo.py

lab: .venv/lab.installed
	$(BIN)/autograd-lite lab

# Each core runs tests of its own, so the libraries get one thread. The tests of threads start theirs.
test: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 PYTHONWARNDEFAULTENCODING=1 $(BIN)/pytest -n auto --dist loadgroup

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
