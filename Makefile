# Each target installs what it lacks, and leaves build/bin/wootz and a .venv that can import wootz.

BIN := .venv/bin
PYTEST = WOOTZ_CACHE_DIR="$(CURDIR)/build/test-cache" $(BIN)/python -m pytest --durations 10 \
	--numprocesses $$(nproc) --maxprocesses 4 --dist loadfile --no-loadscope-reorder
CTEST = $(BIN)/ctest --preset default --parallel $$(nproc) --no-tests=error
ZOO = $(or $(WOOTZ_BENCH_DIR),$(CURDIR)/build/bench-data)/zoo
CXX_FILES = $(shell find bench examples include python src tests -name '*.[ch]pp' -o -name '*.[ch]')

.PHONY: build demo wheel tarball test test-all test-pip test-llama test-models test-soak conformance conformance-onnx fuzz bench bench-accuracy bench-llm bench-serving bench-embeddings bench-interfaces bench-programs bench-jit bench-onnx bench-operators bench-scaling bench-shipping gpu-bundle lint format
.NOTPARALLEL:

# pip installs no bytecode, since little of it is used. Container images often set this variable, and then each
# process that imports PyTorch would compile it again, which takes seconds.
unexport PYTHONDONTWRITEBYTECODE

# The command, the libraries and the Python package, without the tests.
build:
	@scripts/setup.sh
	$(BIN)/cmake --build build --target src/tools/cli/all src/api/c/all src/api/c/llm/all src/api/cpp/all python/all

demo: build
	$(BIN)/python examples/digits/demo.py

# For another Python than .venv's: make wheel PYTHON=python3.13
wheel: build
	@scripts/setup.sh wheel
	scripts/wheel.sh dist $(PYTHON)

# A wheel, and a tarball of the command for users with no Python. scripts/try_release.sh tries them.
tarball: build
	@scripts/setup.sh wheel
	wheel=$$(scripts/wheel.sh dist) && scripts/tarball.sh "$$wheel" dist

# The command compiles while pip installs what the tests need. pytest keeps the order of its files, since it would
# otherwise leave those with a few long tests to the end.
test:
	@scripts/setup.sh --system test
	@scripts/setup.sh
	scripts/setup.sh test & $(BIN)/cmake --build build --target src/tools/cli/all; built=$$?; wait $$! && exit $$built
	$(BIN)/cmake --build build
	$(CTEST) --label-exclude exhaustive
	$(PYTEST)

# Also the rest of each matrix of compilers, targets, dtypes and models, of which `make test` runs a slice.
test-all: test
	$(CTEST) --label-regex exhaustive
	$(PYTEST) -m exhaustive

# Installs a wheel, and the last commit by its git URL, as a user would, and follows the tutorials with each.
# It is not part of `make test` because it builds Wootz again and downloads 400 MB.
test-pip: build
	@scripts/setup.sh test
	$(BIN)/python -m pytest -m downloads tests/python/test_wheel.py

# Compares with llama.cpp. It is not part of `make test` because building llama.cpp takes minutes.
test-llama: build
	@scripts/setup.sh llama
	$(BIN)/cmake --build build --target render_templates replies scripted_server
	$(BIN)/python -m pytest -m llama_cpp -rP tests/python/test_gguf_converter.py tests/python/test_gguf_llama_cpp.py tests/python/test_quantizing.py tests/python/test_real_templates.py
	$(BIN)/python -m pytest -m llama_cpp tests/python/test_real_vocabularies.py tests/python/test_embeddings_peers.py

# Compares the models of tests/python/model_zoo.py with PyTorch and ONNX Runtime. `make test` has a few, since all of them take minutes.
test-models: build
	@scripts/setup.sh test
	WOOTZ_ZOO_DIR="$(ZOO)" $(BIN)/python -m pytest -m 'zoo or not zoo' -rP tests/python/test_model_zoo.py tests/python/test_onnx_zoo.py \
	  tests/python/test_speech.py
	$(BIN)/python -m pytest -m zoo tests/python/test_examples.py tests/python/test_onnx_control_flow.py

# The server under 64 unruly clients, and again under ThreadSanitizer. `make test` has a few seconds of the first.
# For example: make test-soak SOAK_SECONDS=600
test-soak: build
	@scripts/setup.sh test
	$(BIN)/cmake --build build --target wootz_tsan
	SOAK_SECONDS=$(or $(SOAK_SECONDS),60) $(BIN)/python -m pytest -m soak -rP tests/python/test_serve_soak.py tests/python/test_replace.py

# Compares with PyTorch on its OpInfo database. For example: make conformance ENTRIES="sort topk" DTYPE=int64,bool
conformance: build
	@scripts/setup.sh test
	set -f; $(BIN)/python -m tests.conformance $(ENTRIES) $(if $(DTYPE),--dtype $(DTYPE))

# Runs ONNX's node tests, and rewrites docs/reference/onnx-operators.md. For some of them: make conformance-onnx NAMES="Conv Slice"
conformance-onnx: build
	@scripts/setup.sh test
	set -f; $(BIN)/python -m tests.onnx_conformance $(or $(NAMES),--write-table)

# For example: make fuzz FUZZ_SECONDS=60 FUZZERS="npy gguf"
fuzz: build
	@WITH_ASAN=1 scripts/setup.sh test
	$(BIN)/cmake --build --preset asan --target fuzzers
	scripts/fuzz.sh $(or $(FUZZ_SECONDS),600) $(FUZZERS)

# Runs all that docs/performance.md shows, and rewrites it. With a variable, it only races exports and prints.
# For example: make bench PRECISION=int8 MODEL=bert PEER=nncf THREADS=4
ifeq ($(PRECISION)$(MODEL)$(PEER)$(THREADS),)
bench: bench-programs
	$(BIN)/python -m bench.page
else
bench: build
	@scripts/setup.sh bench
	$(BIN)/cmake --build build --target ceilings
	$(BIN)/python -m bench $(if $(PRECISION),--precision $(PRECISION)) $(if $(MODEL),--model $(MODEL)) $(if $(PEER),--peer $(PEER)) $(if $(THREADS),--threads $(THREADS))
endif

bench-programs: build
	@scripts/setup.sh llama accuracy
	scripts/llama_cpp.sh llama-batched-bench llama-server
	$(BIN)/cmake --build build --target ceilings driver latency phases

# For example: make bench-interfaces FEATURE="onnx reply" INTERFACE="python http" ROUNDS=9
bench-interfaces: bench-programs
	$(BIN)/python -m bench.interfaces $(if $(FEATURE),--feature $(FEATURE)) $(if $(INTERFACE),--interface $(INTERFACE)) \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(THREADS),--threads $(THREADS))

# For example: make bench-accuracy MODEL="e5 resnet-photos"
bench-accuracy: build
	@scripts/setup.sh accuracy
	$(BIN)/python -m bench.narrow.accuracy $(if $(MODEL),--model $(MODEL)) $(if $(THREADS),--threads $(THREADS))

# For example: make bench-llm CASE="1b-q4_0 long" ROUNDS=2
bench-llm: build
	@scripts/setup.sh llama
	$(BIN)/cmake --build build --target ceilings
	$(BIN)/python -m bench.llm $(if $(CASE),--case $(CASE)) $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(THREADS),--threads $(THREADS))

# For example: make bench-serving CASE="batch http" QUICK=1
bench-serving: build
	@scripts/setup.sh llama
	scripts/llama_cpp.sh llama-batched-bench llama-server
	$(BIN)/python -m bench.llm.serving $(if $(CASE),--case $(CASE)) $(if $(QUICK),--quick) $(if $(ROUNDS),--rounds $(ROUNDS)) \
		$(if $(THREADS),--threads $(THREADS)) $(if $(BASELINE),--baseline $(BASELINE))

# For example: make bench-embeddings PRECISION=q8_0 ROUNDS=3
bench-embeddings: build
	@scripts/setup.sh llama accuracy
	$(BIN)/python -m bench.llm.embeddings $(if $(PRECISION),--precision $(PRECISION)) $(if $(ROUNDS),--rounds $(ROUNDS)) \
		$(if $(THREADS),--threads $(THREADS))

# For example: make bench-onnx MODEL="minilm resnet18" ROUNDS=9
bench-onnx: build
	@scripts/setup.sh test
	$(BIN)/python tests/python/onnx_zoo.py "$(ZOO)"
	$(BIN)/python -m bench.onnx $(if $(MODEL),--model $(MODEL)) $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(THREADS),--threads $(THREADS))

bench-jit: build
	@scripts/setup.sh test
	$(BIN)/cmake --build build --target ceilings latency
	$(BIN)/python -m bench.fusions
	$(BIN)/python -m bench.latency

# For example: make bench-operators KIND="scan scatter" PATTERN=cumsum SIZE=large PEER=eager THREADS=4
bench-operators: build
	@scripts/setup.sh test
	$(BIN)/python -m bench.operators $(if $(KIND),--kind $(KIND)) $(if $(PATTERN),--pattern $(PATTERN)) \
		$(if $(SIZE),--size $(SIZE)) $(if $(PEER),--peer $(PEER)) $(if $(THREADS),--threads $(THREADS))

bench-scaling:
	@scripts/setup.sh test
	$(BIN)/cmake --build build --target phases placement tests/cuda/standin/all
	$(BIN)/python -m bench.scaling
	LD_LIBRARY_PATH=build/tests/cuda/standin build/bin/placement

bench-shipping: build
	@scripts/setup.sh bench
	$(BIN)/cmake --build build --target c_calls
	$(BIN)/python -m bench.runtime
	$(BIN)/python -m bench.checks

# For a GPU host with no network. If it has another Python, name one like it: make gpu-bundle PYTHON=python3.12
# With LLAMA_CPP=1 it carries the source of llama.cpp.
gpu-bundle: build
	@scripts/setup.sh test
	$(BIN)/cmake --build build --target compiler_test
	$(BIN)/python -m bench.gpu pack $(if $(PYTHON),--python $(PYTHON)) \
	  $(if $(LLAMA_CPP),--llama-cpp "$$(scripts/llama_cpp.sh --source)")

# clang-tidy needs the headers that the build generates. It runs beside mypy, which uses only one core.
lint: build
	@scripts/setup.sh lint
	@echo clang-format && $(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy & $(BIN)/python scripts/tidy.py; tidied=$$?; wait $$! && exit $$tidied

format:
	@scripts/setup.sh lint
	@echo clang-format && $(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/python python/generate_operations.py
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
