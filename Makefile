PYTHON ?= python3
BIN := .venv/bin
JS := producers/js

.PHONY: install demo test test-js js lint bench chaos dashboards services services-stop lock

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.lock
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	touch $@

# pure-ldp needs an older xxhash, and a NumPy that has no build for Python 3.14.
PEERS_PYTHON ?= python3.13
.venv-peers/installed: benchmarks/peers.lock
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install -q -r $<
	touch $@

$(JS)/node_modules/.package-lock.json: $(JS)/package-lock.json
	$(PYTHON) -c "from tools.services import require; require('npm')"
	cd $(JS) && npm ci --ignore-scripts --no-audit --no-fund

$(JS)/dist/hubbub.min.js: $(JS)/node_modules/.package-lock.json $(wildcard $(JS)/src/*.ts $(JS)/src/*/*.ts)
	cd $(JS) && npm run build

js: $(JS)/dist/hubbub.min.js

test-js: $(JS)/node_modules/.package-lock.json
	cd $(JS) && npm test

demo: install
	$(BIN)/hubbub demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

test: lint test-js
	$(BIN)/python -m compileall -q sketches producers/hubbub aggregator
	$(BIN)/python tools/services.py run $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

bench: install .venv-peers/installed
	$(BIN)/python tools/services.py run $(BIN)/python -m benchmarks $(ARGS)

chaos: install
	$(BIN)/python -m tests.faults.chaos $(ARGS)

dashboards: install
	$(BIN)/python -m dashboards
	$(BIN)/hubbub demo --print-metrics > k8s/overlays/dev/metrics.yaml

services:
	$(PYTHON) tools/services.py start

services-stop:
	$(PYTHON) tools/services.py stop

UV ?= uv
COMPILE := $(UV) pip compile -q --universal --upgrade --no-header --no-annotate

lock:
	$(COMPILE) pyproject.toml --python-version 3.14 --extra server --extra plot --group dev -o requirements.lock
	$(COMPILE) benchmarks/peers.in --python-version 3.13 -o benchmarks/peers.lock
