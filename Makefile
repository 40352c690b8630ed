# Every target sets up what it needs in an environment of its own.

PYTHON ?= python3
VENV ?= .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
BIN := $(VENV)/bin
# Gazebo is large, so it lives outside the checkout.
GAZEBO_ENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/mb_dynamics-gazebo
MICROMAMBA ?= micromamba

ifdef ROS_DISTRO
# A sourced ROS supplies rclpy, whose messages are built against the system's numpy.
VENV_FLAGS := --system-site-packages
KEEP_NUMPY := $(shell $(PYTHON) -c "import numpy; print('numpy==' + numpy.__version__)" 2>/dev/null)
else
ROS_EXTRA := [ros]
endif

.PHONY: demo conveyor test sweep gazebo test-gazebo lint bench

demo: $(VENV)/.has-base
	$(BIN)/mb-dynamics demo

conveyor: $(VENV)/.has-base
	$(BIN)/python examples/draw_conveyor_cell.py mb_dynamics_conveyor.png

# A sourced ROS brings pytest plugins that were written for an older pytest. Threads only slow
# the small matrices down. The tests of a file share their robots and nodes, and the many processes
# that they start share bytecode.
PYTEST_ENV := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=
PYTEST := -m pytest -p xdist.plugin -n 2 --dist loadfile --no-loadscope-reorder

test: $(VENV)/.has-test
	$(PYTEST_ENV) $(BIN)/python $(PYTEST) $(TEST_FLAGS)

SEEDS ?= 4

sweep: $(VENV)/.has-test
	MB_DYNAMICS_SEEDS=$(SEEDS) $(PYTEST_ENV) $(BIN)/python $(PYTEST) $(TEST_FLAGS) \
		$$(grep -rl --include='test_*.py' 'support.sweeps' test)

# With its own Python and its own ROS, whichever is sourced.
GAZEBO_PYTHON := env -u LD_LIBRARY_PATH -u AMENT_PREFIX_PATH -u ROS_DISTRO \
	PYTHONPATH="$(CURDIR)" "$(GAZEBO_ENV)/bin/python"

gazebo: $(GAZEBO_ENV)/.has-test

test-gazebo: gazebo
	MB_DYNAMICS_REQUIRE_GAZEBO=1 $(PYTEST_ENV) $(GAZEBO_PYTHON) $(PYTEST) test/gazebo $(TEST_FLAGS)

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

$(GAZEBO_ENV)/bin/gz:
	@command -v $(MICROMAMBA) >/dev/null || \
		{ echo "Installing Gazebo needs micromamba; or set MICROMAMBA=conda." >&2; exit 1; }
	$(MICROMAMBA) create --quiet --yes -p "$(GAZEBO_ENV)" --override-channels -c conda-forge \
		python=3.11 gz-sim=10.1.0 gz-math-python gz-transport-python gz-msgs-python pip

$(GAZEBO_ENV)/.has-test: setup.py | $(GAZEBO_ENV)/bin/gz
	$(GAZEBO_PYTHON) -m pip install --quiet --use-pep517 -e '.[ros,test]'
	touch $@
