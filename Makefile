# Every target installs what it lacks. docs/development.md describes them.

MODEL = HuggingFaceTB/SmolLM2-360M-Instruct
PROMPT = Why is the sky blue? Answer in three sentences.
# MODEL and PROMPT reach the shell as environment variables, so it never runs their text as code.
override MODEL := $(value MODEL)
override PROMPT := $(value PROMPT)
export MODEL PROMPT

# `yes` downloads OpenVINO Runtime, `no` does not, and a folder names another OpenVINOConfig.cmake.
OPENVINO = yes
DEVICE = CPU
OPENVINO_DIR = $(if $(filter yes,$(OPENVINO)),$$(scripts/fetch-openvino.sh),$(filter-out no,$(OPENVINO)))
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DOCTAVO_OPENVINO="$(OPENVINO_DIR)"
TEST_PYTHON = $$(scripts/python.sh test -c 'import sys; print(sys.executable)')
SOURCES = $$(find include src python tests bench examples -name '*.h' -o -name '*.c' -o -name '*.cpp')

# Selections of tests. A run fails if one of a selection's names matches no test, or if it has too few tests.
BAD_INPUT_TESTS = --at-least=82 -k "random_damage or the_language or real_templates or special_names or \
  damaged_grammar or store_that_is_damaged or test_guards or test_histories or \
  test_clients or every_call_of_the_c_api or test_agents and not real_model"
THREADED_SERVER_TESTS = --at-least=7 \
  -k "connections_dropped or full_queue or forms_of_http or several_samples or second_signal or \
  compete_for_room or never_unloaded"
THREADED_ENGINE_TESTS = --at-least=17 --gtest_filter='Concurrency.*:*Threads*'
DEVICE_TESTS = --at-least=87 --gtest_filter='-*Allocat*:*Killed*:Sparse.*'
# An NPU may sample other tokens than a CPU, so it runs only the tests that compare logits.
NPU_TESTS = --at-least=21 --gtest_filter='OpenVino.*:Sequence.*'

.PHONY: aarch64 windows build-libcxx release test-systems test-slow test-sanitized-programs
.PHONY: build run wheel test test-full test-device fuzz lint sanitize format bench clean build-all build-no-unity
.NOTPARALLEL:

build:
	@scripts/install-packages.sh build
	@$(CONFIGURE) -B build > /dev/null
	@cmake --build build --target octavo_cli octavo_shared >&2

run: build
	@build/octavo run --model "$$MODEL" -- "$$PROMPT"

wheel:
	@scripts/build-wheel.sh dist

aarch64 windows:
	@scripts/install-packages.sh build $@
	@cmake -S . -B build-$@ -G Ninja --log-level=WARNING --toolchain cmake/cross/$@.cmake -DOCTAVO_TESTS=ON \
	  $(CMAKE_FLAGS) > /dev/null
	@cmake --build build-$@ --target octavo_cli octavo_shared >&2
	$(if $(filter windows,$@),@python3 scripts/package.py dist windows)

build-libcxx:
	@scripts/install-packages.sh build libcxx
	cmake -S . -B $@ -G Ninja --log-level=WARNING --toolchain cmake/cross/libcxx.cmake $(CMAKE_FLAGS)
	cmake --build $@ --target octavo_cli

release: build wheel aarch64 windows
	@scripts/python.sh test scripts/package.py dist
	@scripts/python.sh test scripts/package.py dist aarch64
	@cd dist && sha256sum octavo-* > SHA256SUMS

build-all:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B build -DOCTAVO_TESTS=ON -DOCTAVO_PYTHON="$(TEST_PYTHON)" $(CMAKE_FLAGS)
	cmake --build build

# A unity build hides a missing #include, and a definition that other files cannot link to.
build-no-unity:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B build-no-unity -DOCTAVO_TESTS=ON -DOCTAVO_PYTHON="$(TEST_PYTHON)" \
	  -DCMAKE_UNITY_BUILD=OFF -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0
	cmake --build build-no-unity

test: build-all
	ctest --test-dir build --output-on-failure --no-tests=error --parallel 2
	scripts/python.sh test -m pytest -q -m "not full"

test-full: test lint sanitize test-device test-systems fuzz build-no-unity test-slow test-sanitized-programs

test-slow: build-all
	@scripts/install-packages.sh full
	OCTAVO_TEST_THREADS=64 build/tests/test_engine --gtest_brief=1 --gtest_filter='-OpenVino.*' --at-least=99
	scripts/python.sh full -m pytest -q -m "full and not device and not fuzz and not systems"

test-sanitized-programs: build-all sanitize
	cmake --build build-address --target damage_probe api_probe c_probe picture_probe octavo_cli
	OCTAVO_BUILD_DIR=build-address scripts/python.sh test -m pytest -q -m "not full" $(BAD_INPUT_TESTS)
	cmake --build build-thread --target octavo_cli
	OCTAVO_BUILD_DIR=build-thread scripts/run-under-tsan.sh scripts/python.sh test -m pytest -q -m "not full" \
	  $(THREADED_SERVER_TESTS)

test-systems: build-all release build-libcxx
	for folder in build-windows build-aarch64; do \
	  cmake --build $$folder --target test_programs api_probe && \
	  ctest --test-dir $$folder --output-on-failure --no-tests=error --parallel 2 --timeout 3600 || exit; \
	done
	scripts/python.sh test -m pytest -q -m systems

test-device: export OCTAVO_TEST_DEVICE = $(DEVICE)
test-device: build-all
	build/tests/test_engine --gtest_brief=1 $(if $(filter NPU,$(DEVICE)),$(NPU_TESTS),$(DEVICE_TESTS))
	scripts/python.sh test -m pytest -q -m device

fuzz:
	@scripts/install-packages.sh build test full
	$(CONFIGURE) -B build-fuzz -DOCTAVO_TESTS=ON -DOCTAVO_OPENVINO= -DCMAKE_CXX_COMPILER=clang++ \
	  -DOCTAVO_SANITIZE=fuzzer-no-link,address,undefined
	cmake --build build-fuzz --target fuzzers
	scripts/python.sh test -m pytest -q -s -m fuzz $(ARGS)

lint: build-all
	@scripts/install-packages.sh lint
	@clang-format --dry-run --Werror $(SOURCES)
	scripts/python.sh test -m ruff format --check .
	scripts/python.sh test -m ruff check .
	scripts/python.sh test -m mypy bench examples scripts python/trainer python/octavo
	scripts/python.sh test scripts/tidy.py build

sanitize:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B build-address -DOCTAVO_TESTS=ON -DOCTAVO_SANITIZE=address,undefined
	cmake --build build-address --target test_programs
	ctest --test-dir build-address --output-on-failure --no-tests=error --parallel 2
	$(CONFIGURE) -B build-thread -DOCTAVO_TESTS=ON -DOCTAVO_SANITIZE=thread -DOCTAVO_OPENVINO=
	cmake --build build-thread --target test_base test_engine
	scripts/run-under-tsan.sh build-thread/tests/test_base --gtest_brief=1
	scripts/run-under-tsan.sh build-thread/tests/test_engine --gtest_brief=1 $(THREADED_ENGINE_TESTS)

format:
	@scripts/install-packages.sh test lint
	@clang-format -i $(SOURCES)
	scripts/python.sh test -m ruff check --fix-only -q .
	scripts/python.sh test -m ruff format -q .

bench: build-all
	scripts/python.sh full bench/$(or $(BENCH),compare).py $(ARGS)

clean:
	rm -rf build build-address build-thread build-fuzz build-no-unity build-wheel build-aarch64 build-windows \
	  build-libcxx dist
