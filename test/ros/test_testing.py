"""`mb_dynamics.testing`, and the page about it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
FIRST, CONTROLLER, SECOND = re.findall(
    r"```python\n(.*?)```", (TOP / "docs" / "testing.md").read_text(), re.DOTALL
)


@pytest.mark.parametrize("name", re.findall(r"def (test_\w+)", FIRST + SECOND))
def test_the_examples_pass(name, mb_simulation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pd_controller.py").write_text(CONTROLLER)
    page = {}
    exec(FIRST + SECOND, page)
    page[name](mb_simulation)


def test_the_plugin_loads_nothing_until_it_is_used():
    code = "import sys, pytest_mb_dynamics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=TOP).split()
    assert not {"mb_dynamics", "numpy", "rclpy"} & set(loaded)
