# TensorFlow 1.15 needs Python 3.7 on x86-64; Python 3.8 to 3.14 get TensorFlow 2.
# A pyenv shim answers only when PYENV_VERSION names its version.
FIND_37 = import platform, sys, venv; platform.machine() in ("x86_64", "AMD64") and print(sys.executable)
PYTHON ?= $(or $(shell PYENV_VERSION=3.7 python3.7 -c '$(FIND_37)' 2>/dev/null),python3)
VENV ?= .venv

.PHONY: train test browser-test notebook-test lint speed quality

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

# Needs Python 3.10 or later: make lint PYTHON=python3 VENV=.venv-tf2
lint: $(VENV)/.dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

# With Python 3.7 in $(VENV), and a newer python3, this times both TensorFlows.
speed: $(VENV)/.requirements .venv-torch/.requirements
	$(MAKE) .venv-tf2/.requirements PYTHON=python3 VENV=.venv-tf2
	$(VENV)/bin/python -m benchmarks.speed --also .venv-tf2/bin/python --torch .venv-torch/bin/python

quality: $(VENV)/.requirements
	$(VENV)/bin/python -m benchmarks.quality

$(VENV)/.requirements: requirements.txt
	"$(PYTHON)" -m venv $(VENV)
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
