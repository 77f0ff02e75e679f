PYTHON ?= python3
BIN := .venv/bin

.PHONY: build demo test lint bench clean

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "setuptools>=77" "cython>=3.1" scipy
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[dev]"
	touch $@

build: .venv/ready
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python examples/demo.py

test: build
	$(BIN)/pytest

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint _cython
	$(BIN)/mypy

# One case: make bench CASE=fit_tall. List them: make bench CASE=--list.
bench: build
	$(BIN)/pip install --quiet --no-build-isolation --editable ".[bench]"
	$(BIN)/python -m benchmarks $(CASE)

clean:
	rm -rf build dist *.egg-info sklearn_ftrl/_kernels/*.so
