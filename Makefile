PYTHON ?= python3
BIN := .venv/bin
CATALOGUE := okfkit/locale/zh/LC_MESSAGES/okfkit.po

.PHONY: demo test lint docs messages

demo: .venv/installed
	$(BIN)/python docs/demo.py

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages that are made from the code: settings, commands and rules.
docs: .venv/installed
	$(BIN)/python docs/generate.py

# Brings the Chinese catalogue in line with the messages in the code; translate the new ones afterwards.
messages: .venv/installed-dev
	$(BIN)/pybabel -q extract --no-location --sort-output --project okfkit -o .venv/okfkit.pot okfkit sync validators
	$(BIN)/pybabel -q update -i .venv/okfkit.pot -o $(CATALOGUE) -l zh -D okfkit -N --ignore-obsolete --no-wrap \
		--ignore-pot-creation-date

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(CATALOGUE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(CATALOGUE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
