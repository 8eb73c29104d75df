PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
MLIR := .cache/mlir
NEWEST := .cache/newest-python
PARALLEL := -q -n auto --maxprocesses 8 --dist worksteal
PYTEST := $(BIN)/pytest $(PARALLEL)

.PHONY: demo test test-ops test-emitted test-interop test-torch test-newest-python lint bench clean

demo: $(VENV)/.base
	$(BIN)/python examples/demo.py build/swiglu.asc

test: $(VENV)/.test
	$(PYTEST)

test-ops: $(VENV)/.test
	$(PYTEST) test/ops

test-emitted: $(VENV)/.test
	$(PYTEST) test/emitted

test-interop: $(VENV)/.test $(MLIR)/.ready
	$(PYTEST) test/interop

test-torch: $(VENV)/.test
	$(PYTEST) test/torch_backend

# The target makes no difference to how Python is read, so one is enough.
test-newest-python: $(NEWEST)/.ready
	$(NEWEST)/bin/python -m pytest $(PARALLEL) test/frontend -k "not sim- and not interp"

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/cpu.py
	$(BIN)/python benchmarks/indexing.py
	$(BIN)/python benchmarks/swiglu.py
	$(BIN)/python benchmarks/matmul.py
	$(BIN)/python benchmarks/tile_matmul.py
	$(BIN)/python benchmarks/llm.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/cliffs.py
	$(BIN)/python benchmarks/compiler.py
	$(BIN)/python benchmarks/modelled.py
	$(BIN)/python benchmarks/modelled_matmul.py

clean:
	rm -rf $(VENV) .cache build dist src/*.egg-info

$(VENV)/.base: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# The real MLIR bindings are on conda-forge only, and for Python 3.12.
$(MLIR)/.ready: pyproject.toml
	test -x $(MLIR)/bin/python || micromamba create -q -y -p $(MLIR) -c conda-forge python=3.12 mlir-python-bindings=19.1.7 pip
	$(MLIR)/bin/python -m pip install --quiet --editable . pytest
	touch $@

# The front end reads bytecode and source, which change with each Python. Our pinned torch has no wheel for this one.
$(NEWEST)/.ready: pyproject.toml
	test -x $(NEWEST)/bin/python || micromamba create -q -y -p $(NEWEST) -c conda-forge python=3.15 pip
	$(NEWEST)/bin/python -m pip install --quiet --editable . pytest pytest-xdist hypothesis
	touch $@
