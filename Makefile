VENV ?= .venv

# Prints the interpreter's path if docs/install.md lists its version for this platform.
PRINT_IF_SUPPORTED = import ensurepip, platform, sys; \
  is_x86 = platform.machine() in ("x86_64", "AMD64"); \
  oldest = 7 if is_x86 else 9; \
  newest = 12 if is_x86 and sys.platform == "darwin" else 14; \
  (3, oldest) <= sys.version_info[:2] <= (3, newest) and print(sys.executable)
PRINT_INSTALLATION = import sys; print(sys.base_prefix, sys.version_info[:2])
run_python = $(shell $(1) -c '$(2)' 2>/dev/null)
find_python = $(call run_python,$(1),$(PRINT_IF_SUPPORTED))
# A pyenv shim answers only when PYENV_VERSION names its version.
find_version = $(call find_python,PYENV_VERSION=$(1) python$(1))

# The environment's own Python, or else 3.7 for TensorFlow 1.15, python3, or the newest.
ifndef PYTHON
PYTHON := $(or $(call find_python,$(VENV)/bin/python),$(call find_version,3.7),$(call find_python,python3))
$(foreach minor,14 13 12 11 10 9 8,$(eval PYTHON := $$(or $$(PYTHON),$$(call find_version,3.$(minor)))))
endif

.PHONY: train test browser-test notebook-test lint wheels speed quality FORCE

train: $(VENV)/.requirements
	$(VENV)/bin/python train_cnn.py
	$(VENV)/bin/python train_dcgan.py

test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest --numprocesses 2 --dist worksteal

# Needs chromium and chromedriver on the PATH: Debian's chromium and chromium-driver.
browser-test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest tests/browser

notebook-test: $(VENV)/.dev
	$(VENV)/bin/python -m pytest tests/notebooks

# This and `wheels` need Python 3.10 or later: make lint PYTHON=python3 VENV=.venv-tf2
lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

wheels: $(VENV)/.dev
	.ci/check-wheels $(VENV)/bin/python

# With Python 3.7 in $(VENV), and a newer python3, this times both TensorFlows.
speed: $(VENV)/.requirements .venv-torch/.requirements
	$(MAKE) .venv-tf2/.requirements PYTHON=python3 VENV=.venv-tf2
	$(VENV)/bin/python -m benchmarks.speed --also .venv-tf2/bin/python --torch .venv-torch/bin/python

quality: $(VENV)/.requirements
	$(VENV)/bin/python -m benchmarks.quality

# This recipe always runs, and changes its target only if $(VENV) does not have $(PYTHON).
$(VENV)/pyvenv.cfg: FORCE
	$(if $(call find_python,"$(PYTHON)"),,$(error No supported Python with the venv module: install Python 3.12 and pass PYTHON=python3.12, or see docs/install.md))
	@test "$(call run_python,"$(PYTHON)",$(PRINT_INSTALLATION))" = "$(call run_python,$(VENV)/bin/python,$(PRINT_INSTALLATION))" \
	  || "$(PYTHON)" -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/.requirements: $(VENV)/pyvenv.cfg requirements.txt
	$(VENV)/bin/python -m pip install --quiet --upgrade pip
	$(VENV)/bin/python -m pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.dev: $(VENV)/.requirements pyproject.toml
	$(VENV)/bin/python -m pip install --quiet --editable '.[dev]'
	touch $@

.venv-torch/.requirements:
	python3 -m venv .venv-torch
	.venv-torch/bin/python -m pip install --quiet torch==2.13.0 numpy
	touch $@
