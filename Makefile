# Every target sets up what it needs in .venv or build/. It takes Python 3.11+ and a C compiler.
PYTHON ?= python3
VENV ?= .venv
DIST := dist
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= arff csv libsvm xml load
BIN := $(abspath $(VENV))/bin
SOURCES := setup.py $(wildcard $(addprefix objadapt/_core/*/*.,pyx pxd pxi h))
# pip would compile everything again for each extra, so it only links the package.
INSTALL := OBJADAPT_BUILD=none $(BIN)/python -m pip install -q --no-build-isolation -e
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist loadfile -ra
ifdef OBJADAPT_DATA
override OBJADAPT_DATA := $(abspath $(OBJADAPT_DATA))
export OBJADAPT_DATA
endif

.PHONY: build demo test test-checked test-windows test-arm sanitize fuzz lint docs bench \
    bench-page wheel clean

build: $(VENV)/.built

demo: build
	$(BIN)/objadapt demo

# Here and below, ARGS go to pytest.
test: build $(VENV)/.with-test
	$(PYTEST) $(ARGS)

# The other kinds of build go to their own folders, and the tests run from there.
# The checked one goes by way of the sdist and a wheel, and so tests those too.
test-checked: $(VENV)/.with-dev
	rm -rf build/checked/lib
	OBJADAPT_BUILD=checked $(MAKE) wheel DIST=build/checked/dist
	$(BIN)/python -m zipfile -e build/checked/dist/*.whl build/checked/lib
	cd build/checked/lib && PYTHONPATH=$$PWD $(PYTEST) $(CURDIR)/tests $(ARGS)

# These two need x86-64 Debian, and name the packages that are missing.
test-windows test-arm: test-%:
	platforms/$*.sh $(ARGS)

# Needs gcc. Python itself leaks by design, so leak reports are off.
sanitize: $(VENV)/.with-test
	OBJADAPT_BUILD=sanitize $(BIN)/python setup.py -q build --build-lib build/sanitize/lib
	cd build/sanitize/lib && PYTHONPATH=$$PWD PYTHONMALLOC=malloc \
	    LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
	    $(PYTEST) --capture=sys $(CURDIR)/tests

# Needs Linux and clang.
fuzz: $(VENV)/.with-fuzz
	PYTHON=$(BIN)/python sh fuzz/run.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# cython-lint looks for pycodestyle on the path.
lint: build $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" $(BIN)/cython-lint $(filter-out %.py %.h,$(SOURCES))
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m mypy.stubtest objadapt._core --mypy-config-file pyproject.toml \
	    --allowlist .ci/stubtest-allowlist

docs: build $(VENV)/.with-dev
	$(BIN)/mkdocs build --strict

# The two variables pin OpenBLAS to old kernels on some machines, which would slow the peers.
bench: build $(VENV)/.with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest bench \
	    --benchmark-json build/bench.json --benchmark-columns min,median,rounds

bench-page:
	$(BIN)/python bench/report.py build/bench.json > docs/benchmarks.md

wheel: $(VENV)/.with-dev
	rm -f $(DIST)/objadapt-*
	OBJADAPT_BUILD=none $(BIN)/python -m build -q --sdist --no-isolation --outdir $(DIST)
	$(BIN)/python -m pip wheel -q --no-cache-dir --no-deps -w $(DIST) $(DIST)/*.tar.gz

clean:
	rm -rf build dist site *.egg-info objadapt/_core/*/*.so $(VENV)/.built

$(VENV)/.tools: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "setuptools>=77" "Cython>=3.3" scipy
	$(INSTALL) ".[plot]"
	touch $@

$(VENV)/.built: $(SOURCES) | $(VENV)/.tools
	$(BIN)/python setup.py -q build_ext --inplace
	touch $@

$(VENV)/.with-%: $(VENV)/.tools
	$(INSTALL) ".[$*]"
	touch $@
