PYTHON ?= python3
BIN := .venv/bin
PROJECTS := pyproject.toml $(wildcard plugins/*/pyproject.toml)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow lint docs

demo: .venv/.installed
	@mkdir -p build
	$(BIN)/graphport convert examples/demo/upscaler.onnx -o build/upscaler.xml --verify

test: .venv/.installed-dev
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

test-slow: .venv/.installed-dev
	$(BIN)/pytest --quiet --numprocesses 2 --dist worksteal -m slow

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/python -m tests.docs.operator_page
	$(BIN)/python -m tests.docs.reference_page
	$(BIN)/python -m tests.runtimes.workarounds
	$(BIN)/python -m tests.core.keyword_stub
	$(BIN)/python -m tests.test_public_api
	$(BIN)/python -m tests.distributions

.venv/.installed: $(PROJECTS) constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --group runtimes $(foreach project,$(PROJECTS),--editable $(dir $(project)))
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --group dev
	@touch $@
