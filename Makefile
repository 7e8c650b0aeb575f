PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
E2E := $(BIN)/python -m e2e

.PHONY: help fmt lint generate test e2e demo bench-gateway image clean

help: ## List the targets
	@awk -F ':.*## ' '/^[-a-z0-9]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

fmt: $(INSTALLED) ## Format the code and apply safe fixes
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lint: $(INSTALLED) ## Check style, types, imports, the workflow, the chart and generated files
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(E2E) tool actionlint .github/workflows/ci.yaml
	$(E2E) tool helm lint charts/infershift
	$(BIN)/python -m hack.generate --check

generate: $(INSTALLED) ## Rewrite the generated files
	$(BIN)/python -m hack.generate

test: $(INSTALLED) ## Run unit and controller tests; ARGS goes to pytest
	$(BIN)/pytest tests --numprocesses=4 --dist=loadfile $(ARGS)

e2e: $(INSTALLED) ## Run scenarios on a cluster (needs Docker, or root on Linux); ARGS goes to pytest
	$(E2E) run pytest e2e/scenarios --numprocesses=3 --maxschedchunk=1 $(ARGS)

demo: $(INSTALLED) ## Watch a real model move from CPU to GPU and back (needs Docker, or root on Linux)
	$(BIN)/python -m e2e.demo

bench-gateway: $(INSTALLED) ## Measure the gateway beside three other proxies (needs Linux and two cores)
	$(BIN)/python -m bench.gateway $(ARGS)

image: $(INSTALLED) ## Build the operator's image and print its reference (needs Docker, or root on Linux)
	$(E2E) build

clean: ## Remove the test cluster, the virtual environment, downloads and caches
	@if [ -x $(BIN)/python ]; then $(E2E) down || true; fi
	rm -rf .venv .cache dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -r {} +

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
		|| { echo "error: this needs Python 3.11 or later; name one with: make PYTHON=python3.13" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| { echo "error: this Python cannot make a virtual environment; on Debian, install python3-venv" >&2; exit 1; }
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
