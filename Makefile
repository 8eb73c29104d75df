PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-interop lint bench clean

demo: $(VENV)/.base
	$(BIN)/python examples/demo.py build/swiglu.asc

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal -q

test-interop: $(VENV)/.test
	$(BIN)/pytest -q test/interop

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/cpu.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/cliffs.py
	$(BIN)/python benchmarks/compiler.py
	$(BIN)/python benchmarks/modelled.py

clean:
	rm -rf $(VENV) .cache build dist src/*.egg-info

$(VENV)/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
