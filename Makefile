PYTHON ?= python3
BIN := .venv/bin
DEMO_DIR ?= runs/demo

export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.tools/redis/bin:$(CURDIR)/.tools/seaweedfs/bin
export NLTK_DATA ?= $(CURDIR)/.venv/nltk_data
# Without cached bytecode, every vLLM that a test starts spends half a minute compiling itself.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup redis seaweedfs slow-tools newer-python vllm-cpu demo up docs lint test test-slow test-vllm test-cluster test-compose test-gpu bench constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all]' --group dev
	$(BIN)/python -m scrimmage_env.nltk_data "$(NLTK_DATA)"
	touch $@

redis:
	@scripts/install-redis.sh

seaweedfs:
	@scripts/install-seaweedfs.sh

slow-tools: setup
	@command -v prometheus >/dev/null || scripts/apt-install.sh prometheus
	@command -v chromium >/dev/null || scripts/apt-install.sh chromium
	@command -v ip >/dev/null || scripts/apt-install.sh iproute2
	PYTHON=$(BIN)/python tests/env/install-openenv-client.sh

newer-python: setup
	PYTHON=$(BIN)/python tests/env/install-newer-python.sh

vllm-cpu:
	PYTHON=$(PYTHON) scripts/install-vllm-cpu.sh

demo: setup
	$(BIN)/scrimmage train examples/guess-the-number.yaml --output-dir $(DEMO_DIR)

up: setup redis
	$(BIN)/scrimmage up

# Strictly, so that a broken link, or a page that the nav lacks, is an error.
docs: setup
	$(BIN)/mkdocs build --strict

lint: setup docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry services

# A file's tests share servers, so each file stays on one process.
test: setup redis seaweedfs
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-slow: setup redis seaweedfs slow-tools newer-python
	$(BIN)/pytest -m slow $(ARGS)

test-vllm: setup seaweedfs vllm-cpu
	$(BIN)/pytest -m vllm $(ARGS)

test-cluster: setup seaweedfs
	tests/cluster/run.sh $(ARGS)

test-compose: setup
	tests/compose/run.sh $(ARGS)

test-gpu: setup
	scripts/check-gpu.sh

bench: setup redis seaweedfs vllm-cpu
	$(BIN)/python -m benchmarks $(ARGS)

# Pin what .venv holds, after upgrading something in it.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' >constraints.txt
