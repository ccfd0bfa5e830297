# Every target first installs what it lacks: Debian packages, Python packages in .venv, and Vulkan's tools in .vulkan.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# For `make bench`: cpu, cuda or vulkan.
ARCH ?= cpu
JOBS ?= $(shell nproc)
# Off by default, so that a newer compiler's new warning cannot stop a user's build.
WARNINGS_AS_ERRORS ?= OFF

BUILD_PACKAGES := ccache cmake g++ git libfmt-dev libgmock-dev libgtest-dev libvulkan-dev libzstd-dev lld \
                  llvm-22-dev ninja-build nlohmann-json3-dev python3-dev python3-venv spirv-headers zlib1g-dev
# Taichi, the tests' oracle, links to X11. The window's tests have a screen of their own, and type and click on it.
TEST_PACKAGES := libopenmpi-dev libx11-6 openmpi-bin xdotool xvfb
LINT_PACKAGES := clang-format-22 clang-tidy-22

CXX_FILES = $(shell find examples include python src tests -name '*.cpp' -o -name '*.h')

export TI_SKIP_VERSION_CHECK := ON

.PHONY: demo build configure test test-all sanitize bench lint format clean build-packages test-packages lint-packages

demo: build $(VENV)/demo.installed
	$(BIN)/raddle demo

configure: $(VENV)/build.installed
	cmake --preset default -DRADDLE_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(BIN))/python \
	  -DRADDLE_WARNINGS_AS_ERRORS=$(WARNINGS_AS_ERRORS) --log-level=WARNING

build: configure
	cmake --build --preset default --parallel $(JOBS)

# The packages come first, so that the build finds MPI.
test: test-packages build $(VENV)/demo.installed $(VENV)/test.installed
	ctest --preset default --parallel $(JOBS)
	$(BIN)/pytest --numprocesses $(JOBS) --dist worksteal
	tests/install/check.sh $(BIN)/python

test-all: test sanitize
	RADDLE_FUZZ_FIRST=1000 RADDLE_FUZZ_COUNT=2000 ctest --preset default --tests-regex '^fuzz$$' --timeout 7200
	$(BIN)/pytest -m sweep
	tests/install/check.sh $(BIN)/python --from-git

sanitize: build-packages test-packages
	@tools/install_packages.sh clang-22 libclang-rt-22-dev
	for preset in asan tsan; do \
	  cmake --preset $$preset --log-level=WARNING && cmake --build --preset $$preset --parallel $(JOBS) && \
	  ctest --preset $$preset --parallel $(JOBS) || exit; \
	done

# ISPC, from the path, and CuPy are measured too if they are installed.
bench: build test-packages $(VENV)/demo.installed $(VENV)/test.installed $(VENV)/bench.installed
	$(BIN)/python benchmarks/report.py --arch $(ARCH)

lint: configure lint-packages $(VENV)/demo.installed $(VENV)/lint.installed
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(BIN)/python tools/run_clang_tidy.py --jobs $(JOBS)

format: lint-packages $(VENV)/lint.installed
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	@clang-format-22 -i $(CXX_FILES)

clean:
	rm -rf build python/raddle/*.so

build-packages:
	@tools/install_packages.sh $(BUILD_PACKAGES)

test-packages:
	@tools/install_packages.sh $(TEST_PACKAGES)
	@tools/install_vulkan.sh .vulkan

lint-packages:
	@tools/install_packages.sh $(LINT_PACKAGES)

# `raddle` is installed in place, so one build tree serves C++ and Python. Dependency groups need pip 25.1.
$(VENV)/created: | build-packages
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	echo $(CURDIR)/python > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/raddle.pth"
	printf '#!/bin/sh\nexec "$$(dirname "$$0")/python" -m raddle "$$@"\n' > $(BIN)/raddle && chmod +x $(BIN)/raddle
	touch $@

$(VENV)/%.installed: pyproject.toml $(VENV)/created
	$(BIN)/pip install --quiet --group $*
	touch $@
