PYTHON ?= python3
BIN := .venv/bin
CATALOGUE := okfkit/locale/zh/LC_MESSAGES/okfkit.po

AGENT_PROGRAMS ?= .venv/agents

.PHONY: demo test test-hosts lint docs messages

demo: .venv/installed
	$(BIN)/python docs/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto -rfEs

# Drives the real agent programs against a model on loopback. It also needs npm. The hook gives up after three seconds,
# which a busy machine can cause, so a test that fails is run once more.
test-hosts: export AGENT_PROGRAMS := $(AGENT_PROGRAMS)
test-hosts: .venv/installed-dev $(AGENT_PROGRAMS)/installed
	$(BIN)/pytest tests/hosts/real/test_*.py || $(BIN)/pytest --last-failed tests/hosts/real/test_*.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

# The pages that are made from the code: settings, commands and rules.
docs: .venv/installed
	$(BIN)/python docs/generate.py

# Brings the Chinese catalogue in line with the messages in the code; translate the new ones afterwards.
messages: .venv/installed-dev
	$(BIN)/python -m okfkit.locale.messages

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(CATALOGUE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(CATALOGUE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

# Only three packages need their install scripts. Those of the others would download or compile parts that go unused.
$(AGENT_PROGRAMS)/installed: tests/hosts/real/package.json
	mkdir -p $(@D)
	cp $< $(@D)
	cd $(@D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	cd $(@D) && npm rebuild node && npm rebuild @anthropic-ai/claude-code opencode-ai
	touch $@
