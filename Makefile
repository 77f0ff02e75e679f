PYTHON ?= python3
BIN := .venv/bin
# Installs the package's requirements and links it in place; `build` compiles the kernels.
LINK := SKLEARN_FTRL_KERNELS=none $(BIN)/pip install --quiet --no-build-isolation --editable

.PHONY: build demo test lint doc wheel-check clang-check windows-check peer-check bench sanitize release-check clean

.venv/base.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "setuptools>=77" "cython>=3.1" joblib scipy
	$(LINK) .
	touch $@

.venv/%.ready: .venv/base.ready
	$(LINK) ".[$*]"
	touch $@

build: .venv/base.ready
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python examples/demo.py

# Two test processes share the cores, so idle threads must sleep, not spin.
test: build .venv/test.ready .venv/mlforecast
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet -n 2 --dist loadfile

# mlforecast asks for an older pandas, which would keep the tests off the current one.
.venv/mlforecast: | .venv/base.ready
	$(BIN)/pip install --quiet --no-deps mlforecast
	touch $@

lint: .venv/lint.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint _cython
	$(BIN)/mypy

doc: build .venv/doc.ready
	$(BIN)/sphinx-build --quiet --fail-on-warning --keep-going doc doc/_build

wheel-check: .venv/base.ready
	.ci/wheel-check $(BIN)/python

clang-check: .venv/test.ready
	.ci/clang-check $(BIN)/python

windows-check: build
	.ci/windows-check $(BIN)/python

peer-check: build .venv/test.ready
	.ci/peer-check $(BIN)/python

# One case or group: make bench CASE=fit_tall. The list: make bench CASE=--list.
bench: build .venv/bench.ready .venv/llvmlite
	PYTHONPATH=$(CURDIR)/.venv/llvmlite $(BIN)/python -m benchmarks $(CASE)

# lleaves needs an older llvmlite than the tests' numba does, so that one is kept apart.
.venv/llvmlite: | .venv/base.ready
	$(BIN)/pip install --quiet --target $@ "llvmlite<0.45"

sanitize: .venv/test.ready
	.ci/sanitize $(BIN)/python

release-check: build .venv/test.ready wheel-check clang-check windows-check peer-check sanitize
	.ci/version-check
	$(BIN)/pytest --quiet -m "huge or slow"

clean:
	rm -rf build dist doc/_build doc/auto_examples doc/generated sklearn_ftrl/_kernels/*/*.so
