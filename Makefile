# Each target installs or lists the tools that it needs, and writes only under build/.
#
#   make                  build/hashagg.so, optimised, and build/hashagg-run
#   make demo             group a few million rows both ways
#   make test             the tests and a short run of the differential fuzzer
#   make test-hosts       the same on other versions of SQLite     HOSTS="3.37.1 3.54.1"
#   make test-newest-host the same on the newest of those
#   make test-node        build/hashagg.so in node:sqlite and better-sqlite3
#   make test-switches    the same in Python, Django and Datasette, and hashagg-run
#   make test-sanitizers  the tests under ASan with UBSan, and under TSan
#   make test-aarch64     the same, cross-built and run under qemu (Debian)
#   make test-encrypted   an encrypted database                    SQLCIPHER=sqlcipher
#   make test-windows     the tests, cross-built and run under Wine (Debian)
#   make dll              build/windows/hashagg.dll, cross-built (Debian)
#   make dist             the packages, in build/dist/             ABSEIL=/prefix/of/static/abseil
#   make test-dist        install and use each package             ONLY="wheel npm"
#   make lint             formatters and linters
#   make bench            the benchmarks                           ONLY=regex SCALE=0.1
#   make fuzz             the differential fuzzer                  SEED=7 COUNT=1000000 FLAGS=--help
#   make fuzz-planted     mutation tests of the fuzzer
#   make fuzz-parser      libFuzzer on the SQL parser              SECONDS=600
#   make fuzz-pages       libFuzzer on the page decoder            SECONDS=600
#   make clean

NEWEST_HOST = 3.54.1
HOSTS ?= 3.37.1 3.43.2 3.46.1 3.53.4 $(NEWEST_HOST)
SQLCIPHER ?= sqlcipher
SCALE ?= 1
SEED ?= 1
COUNT ?= 100000
SECONDS ?= 60
WERROR ?= OFF
# Static and position-independent, which Debian's is not.
ABSEIL ?= build/conda/abseil
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# The system's Python, since other builds often cannot load extensions.
PYTHON ?= /usr/bin/python3

export JOBS PYTHON
export CMAKE_GENERATOR ?= Ninja
export PYTHONDONTWRITEBYTECODE = 1
export UBSAN_OPTIONS ?= print_stacktrace=1
export TSAN_OPTIONS ?= halt_on_error=1

# $(call configure,DIRECTORY,OPTIONS) and $(call compile,DIRECTORY,TARGETS)
configure = cmake -S . -B $1 --log-level=WARNING -DHASHAGG_WERROR=$(WERROR) $2
compile = cmake --build $1 --parallel $(JOBS) --target $2
sanitizer_options = -DHASHAGG_TESTS=ON -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Sanitize \
                    -DHASHAGG_SANITIZE=$1
FOR_WINDOWS = --toolchain "$(CURDIR)/.ci/windows.cmake" -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG"
# Deletes the target directory if its recipe fails, since make would treat it as up to date.
OR_REMOVE = || { rm -rf $@; exit 1; }
# $(call conda,PACKAGES) installs PACKAGES in the target directory.
conda = .ci/setup conda && \
        micromamba create --yes --quiet --prefix "$(CURDIR)/$@" --channel conda-forge $1 $(OR_REMOVE)
CTEST = ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir
PRELOAD_TARGET = $(if $(filter Linux,$(shell uname)),hashagg_preload)
# Older sanitizer runtimes cannot start under the address randomisation of newer kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: all demo test test-hosts test-sanitizers test-asan test-tsan lint bench fuzz fuzz-planted \
        fuzz-parser fuzz-pages test-aarch64 test-windows dll dist test-dist clean \
        test-encrypted test-newest-host test-node test-switches configure-tests build-tests
# The targets share build directories, and each build is parallel by itself.
.NOTPARALLEL:

all:
	@.ci/setup build
	$(call configure,build)
	$(call compile,build,hashagg $(PRELOAD_TARGET))

demo: all
	@.ci/setup shell
	sqlite3 -bail < sql/demo.sql

configure-tests:
	@.ci/setup build test shell python
	$(call configure,build,-DHASHAGG_TESTS=ON)

build-tests: configure-tests
	$(call compile,build,all)

test: build-tests
	$(CTEST) build

# The examples run in the system's shell, which accepts only the library it was built with.
test-hosts: build-tests $(HOSTS:%=build/hosts/%)
	@set -e; for host in $(HOSTS); do \
	  echo "SQLite $$host"; \
	  export LD_PRELOAD="$(CURDIR)/build/hosts/$$host/lib/libsqlite3.so.0"; \
	  $(PYTHON) -c "import sqlite3; assert sqlite3.sqlite_version == '$$host', 'LD_PRELOAD failed'"; \
	  $(CTEST) build -LE example; \
	done

test-newest-host:
	$(MAKE) test-hosts HOSTS=$(NEWEST_HOST)

test-node: all build/node/node_modules
	@.ci/setup node
	tests/packaging/run.sh build node

test-switches: all build/conda/frameworks
	@.ci/setup shell python
	tests/packaging/run.sh build python launcher

test-encrypted: all
	tests/safety/encrypted.sh $(SQLCIPHER) "$(CURDIR)/build/hashagg"

# conda-forge has no separate libsqlite package for 3.37 and 3.38.
build/hosts/%:
	$(call conda,$(if $(filter 3.37.% 3.38.%,$*),sqlite,libsqlite)=$*)

test-sanitizers: test-asan test-tsan

test-asan: SANITIZERS = address,undefined
test-tsan: SANITIZERS = thread
test-asan test-tsan: test-%:
	@.ci/setup build test clang
	$(call configure,build/$*,$(call sanitizer_options,$(SANITIZERS)))
	$(call compile,build/$*,hashagg_tests hashagg_fuzz)
	$(FIXED_ADDRESSES) $(CTEST) build/$*

# qemu ignores a process's limits on its memory, so the test of those is excluded.
test-aarch64: build/conda/aarch64
	@.ci/setup build aarch64 python
	test -d build/aarch64-root || \
	  .ci/aarch64-root build/aarch64-root $</bin/aarch64-conda-linux-gnu-g++
	$(call configure,build/aarch64,--toolchain "$(CURDIR)/.ci/aarch64.cmake" -DHASHAGG_TESTS=ON \
	  -DCMAKE_CXX_FLAGS_RELEASE=-O1)
	$(call compile,build/aarch64,all)
	$(CTEST) build/aarch64 --exclude-regex '^unit$$'
	build/aarch64-root/run build/aarch64/tests/hashagg_tests '~Available resources follow*'

dll: build/windows-root build/conda/mingw
	@.ci/setup build
	$(call configure,build/windows,$(FOR_WINDOWS) -DHASHAGG_TESTS=OFF)
	$(call compile,build/windows,hashagg)

test-windows: dll build/conda/windows
	@.ci/setup wine python
	$(call configure,build/windows,$(FOR_WINDOWS) -DHASHAGG_TESTS=ON)
	$(call compile,build/windows,hashagg_tests)
	$(CTEST) build/windows

build/windows-root:
	.ci/windows-root $@ build/conda/windows/Library/bin

build/conda/aarch64:
	$(call conda,'gxx_impl_linux-aarch64>=15')

build/conda/mingw:
	$(call conda,'gxx_impl_win-64>=15')

# Wine supplies the C runtime that they depend on.
build/conda/windows:
	$(call conda,--platform win-64 --no-deps sqlite libsqlite)

dist: $(ABSEIL)
	@.ci/setup build python dist
	$(call configure,build/release,-Uabsl_DIR -DCMAKE_PREFIX_PATH="$(abspath $(ABSEIL))" \
	  -DCMAKE_MODULE_LINKER_FLAGS="-static-libgcc -s")
	$(call compile,build/release,hashagg hashagg_preload hashagg_static)
	extension/packaging/pack.sh build/release "$(ABSEIL)" build/dist

test-dist: dist build/conda/python build/conda/frameworks build/node/node_modules
	@.ci/setup shell node test-dist
	tests/packaging/run.sh build $(ONLY)

build/conda/abseil:
	$(call conda,--no-deps libabseil-static)

# With the build backend, so that the test of pip needs no package index.
build/conda/python:
	$(call conda,python pip 'scikit-build-core>=1.1')

build/conda/frameworks:
	$(call conda,python pip 'django>=6' datasette sqlalchemy pandas)

# better-sqlite3 includes SQLite's source, which the test of the static library compiles in.
build/node/node_modules: tests/packaging/package.json
	@.ci/setup node
	install -D -m 644 -t $(@D) $<
	npm install --prefix $(@D) --no-fund --no-audit --ignore-scripts $(OR_REMOVE)
	touch $@

# build/lint is only configured. Without precompiled headers, clang-tidy finds missing includes.
lint: build/node/node_modules
	@.ci/setup build test shell python node lint
	$(call configure,build/lint,-DHASHAGG_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON)
	.ci/lint build/lint build/node/node_modules/.bin

bench: configure-tests
	@.ci/setup python
	$(call compile,build,hashagg benchmarks)
	-$(MAKE) build/conda/frameworks
	$(PYTHON) tests/bench/bench.py --only '$(ONLY)' --scale $(SCALE) $(FLAGS)

fuzz: configure-tests
	$(call compile,build,hashagg_fuzz)
	build/tests/hashagg_fuzz --seed=$(SEED) --count=$(COUNT) $(FLAGS)

fuzz-planted:
	@.ci/setup build test shell python
	$(PYTHON) tests/fuzz/mutation_tests.py

fuzz-parser fuzz-pages: SANITIZERS = address,undefined,fuzzer-no-link
fuzz-parser fuzz-pages: fuzz-%:
	@.ci/setup build test clang python
	$(call configure,build/libfuzzer,$(call sanitizer_options,$(SANITIZERS)))
	$(call compile,build/libfuzzer,$*_fuzzer)
	$(PYTHON) tests/fuzz/seed_corpus.py $* build/corpus/$*
	$(FIXED_ADDRESSES) build/libfuzzer/tests/$*_fuzzer -max_total_time=$(SECONDS) -timeout=20 \
	  -artifact_prefix=build/corpus/$*- $(FLAGS) build/corpus/$*

clean:
	rm -rf build
