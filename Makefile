PYTHON ?= python3
BIN := .venv/bin
# pip compiles what it installs, but not an editable package, which would then start slowly where Python may not write.
COMPILE := $(BIN)/python -m compileall -q schema readers writers stores pipeline rowmill
DECLARATIONS := $(shell find schema readers writers stores pipeline -name '*.pxd')
BUILT_FROM := pyproject.toml setup.py $(DECLARATIONS) $(wildcard $(DECLARATIONS:.pxd=.py))

.PHONY: demo build test test-checked test-lowest test-mysql simulate lint keywords benchmark

demo: .venv/.core
	$(BIN)/rowmill infer examples/mixed_types/mixed.csv
	$(BIN)/rowmill run examples/mixed_types/pipeline.yaml
	$(BIN)/python examples/mixed_types/show_arrays.py

build: .venv/.core

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist loadfile --no-loadscope-reorder

# The parsers' tests and their fuzzing, on a build that checks every array index.
test-checked: .venv/.dev
	rm -rf build/checked
	ROWMILL_CHECKED=1 $(BIN)/python setup.py -q build --build-base build/checked --build-lib build/checked/lib
	PYTHONPATH=$(CURDIR)/build/checked/lib $(BIN)/pytest -q -n auto --dist loadfile tests/readers tests/schema tests/writers/files \
		tests/stores/postgresql/test_binary_copy.py --ignore tests/readers/files --ignore tests/readers/layout

# Random jobs and histories on every store, against a model. Each batch prints its seed, for ROWMILL_TEST_SEED.
MINUTES ?= 20
simulate: .venv/.dev
	ROWMILL_SIMULATE_SECONDS=$$(($(MINUTES) * 60)) $(BIN)/pytest -q -s -x tests/simulation

test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/pip install -q -c .ci/lowest.txt -e '.[dev]'
	build/lowest/bin/pytest -q

test-mysql: .venv/.dev
	.ci/with-mysql $(BIN)/pytest -q -k mysql

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# After a change to an option, a public name or its docstring.
keywords: .venv/.dev
	$(BIN)/python tools/keywords.py
	$(BIN)/python tools/reference.py

benchmark: .venv/.dev
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/pip install -q -e .
	$(COMPILE)
	touch $@

.venv/.dev: $(BUILT_FROM) | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	$(COMPILE)
	touch $@
