# Every target sets up what it needs in a virtual environment.

PYTHON ?= python3
VENV ?= .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
BIN := $(VENV)/bin

ifdef ROS_DISTRO
# A sourced ROS supplies rclpy, whose messages are built against the system's numpy.
VENV_FLAGS := --system-site-packages
KEEP_NUMPY := $(shell $(PYTHON) -c "import numpy; print('numpy==' + numpy.__version__)" 2>/dev/null)
else
ROS_EXTRA := [ros]
endif

.PHONY: demo test lint bench

demo: $(VENV)/.has-base
	$(BIN)/mb-dynamics demo

# A sourced ROS brings pytest plugins that were written for an older pytest. Threads only slow
# the small matrices down.
test: $(VENV)/.has-test
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

$(VENV)/.has-base: setup.py
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip
	$(BIN)/python -m pip install --quiet --use-pep517 -e '.$(ROS_EXTRA)' $(KEEP_NUMPY)
	touch $@

$(VENV)/.has-%: $(VENV)/.has-base
	$(BIN)/python -m pip install --quiet --use-pep517 -e '.[$*]' $(KEEP_NUMPY)
	touch $@
