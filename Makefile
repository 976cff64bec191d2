PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark docs

demo: .venv/product
	$(BIN)/backtest demo

test: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/tools
	$(BIN)/python -m tests.benchmarks $(ONLY)

docs: .venv/product
	$(BIN)/python -m backtest.config.reference > docs/config.md

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
