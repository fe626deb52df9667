PYTHON ?= python3
PYTHON310 ?= python3.10
PYTHON312 ?= python3.12
VENV ?= .venv
FLAVOUR ?= auto
# How many processes run the tests. With 0, they run in pytest's own.
JOBS ?= $(if $(filter --trace --pdb,$(ARGS)),0,2)
PARALLEL = -n $(JOBS) --dist loadgroup
BIN := $(VENV)/bin
TORCH := .venv-torch

# SOURCE reaches the demo through the environment, so that a file's name is never run as code.
unexport SOURCE
export VLM_DEMO_SOURCE := $(value SOURCE)
export OPENVINO_TELEMETRY_OPTOUT := 1

.PHONY: setup scout venv chromium messages torch detector demo lint test test-server test-families test-distros parity bench soak lock

setup: venv
	@$(BIN)/vlm-genai prepare

scout: venv
	@$(BIN)/vlm-genai prepare scout

venv:
	@$(PYTHON) tools/setup_env.py $(VENV) $(FLAVOUR)

chromium:
	@tools/install_chromium.sh

messages: venv
	@$(BIN)/python tools/build_messages.py

torch:
	@$(PYTHON) tools/setup_env.py $(TORCH) torch

detector: torch messages
	@$(BIN)/python -m tools.detr

demo: setup
	@$(BIN)/python -m tools.demo

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: setup scout chromium messages lint
	$(BIN)/python -m pytest $(PARALLEL) $(ARGS)

test-server: setup scout messages torch
	$(BIN)/python -m pytest -m server $(ARGS)

test-families: venv
	$(BIN)/python -m pytest $(PARALLEL) -m families test/families $(ARGS)

test-distros:
	$(MAKE) test VENV=.venv-jazzy FLAVOUR=jazzy PYTHON=$(PYTHON312)
	$(MAKE) test VENV=.venv-py310 FLAVOUR=kilted PYTHON=$(PYTHON310)
	$(MAKE) setup scout messages VENV=.venv-jammy FLAVOUR=jammy PYTHON=$(PYTHON310)
	.venv-jammy/bin/python -m pytest $(PARALLEL) $(ARGS)

parity: setup torch
	$(BIN)/python -m tools.parity

bench: setup scout detector
	$(TORCH)/bin/pip install --quiet --disable-pip-version-check -r requirements/tracker.txt
	PYTHONPATH=test:$$PYTHONPATH $(BIN)/python -m tools.bench $(ARGS)

soak: setup scout messages
	PYTHONPATH=test:$$PYTHONPATH $(BIN)/python -m tools.soak $(ARGS)

# Needs uv. One file serves Python 3.10 to 3.13.
lock:
	uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate --all-extras \
		--upgrade setup.py requirements/dev.txt requirements/messages.txt --output-file requirements/lock.txt
