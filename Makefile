PYTHON ?= python3
BIN := .venv/bin
# pip compiles what it installs, but not an editable package, which would then start slowly where Python may not write.
COMPILE := $(BIN)/python -m compileall -q schema readers writers stores pipeline rowmill
DECLARATIONS := $(shell find schema readers writers stores pipeline -name '*.pxd')
BUILT_FROM := pyproject.toml setup.py $(DECLARATIONS) $(wildcard $(DECLARATIONS:.pxd=.py))
TESTS ?= tests
PARSERS ?= $(addprefix tests/schema/,parsing test_formatting.py test_hashing.py test_key_index.py) \
	$(addprefix tests/readers/,csv/test_records.py excel/test_tokenizer.py excel/test_xlsx.py fixed xml) \
	$(addprefix tests/readers/json/,test_tokenizer.py test_features.py) tests/writers/files/test_csv.py \
	tests/stores/sqlite tests/stores/postgresql/test_binary_copy.py

.PHONY: demo build test test-checked test-lowest test-newest test-x86 test-mysql cross-build wheel simulate lint keywords benchmark

demo: .venv/.core
	$(BIN)/rowmill infer examples/mixed_types/mixed.csv
	$(BIN)/rowmill run examples/mixed_types/pipeline.yaml
	$(BIN)/python examples/mixed_types/show_arrays.py

build: .venv/.core

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist loadfile --no-loadscope-reorder

# The parsers' tests and their fuzzing, on a build that checks every array index. It is a wheel, made from the
# source archive, so that .ci/run can try the packaging without compiling again.
test-checked: .venv/.dev
	rm -rf build/checked
	ROWMILL_CHECKED=1 $(BIN)/python -m build -q --outdir build/checked
	$(BIN)/python -m zipfile -e build/checked/*.whl build/checked/lib
	PYTHONPATH=$(CURDIR)/build/checked/lib $(BIN)/pytest -q -n auto --dist loadfile tests/readers tests/schema tests/writers/files \
		tests/stores/postgresql/test_binary_copy.py --ignore tests/readers/files --ignore tests/readers/layout \
		--ignore tests/readers/test_engines.py

# Random jobs and histories on every store, against a model. Each batch prints its seed, for ROWMILL_TEST_SEED.
MINUTES ?= 20
simulate: .venv/.dev
	ROWMILL_SIMULATE_SECONDS=$$(($(MINUTES) * 60)) $(BIN)/pytest -q -s -x tests/simulation

test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/pip install -q -c .ci/lowest.txt -e '.[dev]'
	build/lowest/bin/pytest -q

test-newest:
	.ci/on-newest-python -q -n auto --dist loadfile --no-loadscope-reorder $(TESTS)

# Emulation is too slow for a test that sets a time limit.
test-x86: .venv/.cross
	$(BIN)/python tools/cross_build.py x86_64-linux-gnu
	.ci/on-x86 -q -n auto --dist loadfile -k 'not refused_quickly' $(PARSERS)

cross-build: .venv/.cross
	$(BIN)/python tools/cross_build.py x86_64-windows-gnu aarch64-windows-gnu x86_64-macos aarch64-macos

# This machine's wheel, in dist/.
wheel: | $(BIN)/python
	$(BIN)/pip install -q auditwheel build patchelf
	rm -rf build/wheel
	$(BIN)/python -m build -q --outdir build/wheel
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir build/wheel/repaired build/wheel/*.whl
	.ci/try-wheel build/wheel/repaired/*.whl
	mkdir -p dist
	cp build/wheel/repaired/*.whl build/wheel/*.tar.gz dist

test-mysql: .venv/.dev
	.ci/with-mysql $(BIN)/pytest -q -k mysql

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
ifneq ($(wildcard rowmill/schema/.),)
	$(BIN)/mypy
else
	@# mypy names a module by its path, so in a clone with no links it checks a copy that is laid out as installed.
	rm -rf build/lint/rowmill
	$(BIN)/python setup.py -q build_py --build-lib build/lint
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml
endif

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
	touch $@ .venv/.core

.venv/.cross: | $(BIN)/python
	$(BIN)/pip install -q 'cython>=3.1' 'setuptools>=77' ziglang
	touch $@
