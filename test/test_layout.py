"""The rules of docs/architecture.md, and the examples in the docs."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Tests in ros/ run the examples of these.
RUN_UNDER_ROS = {"cell.md", "nodes.md", "testing.md", "tutorial.md"}
LAYERS = [
    {"core"},
    {"model", "tables"},
    {"solver"},
    {"compiler", "description"},
    {"kinematics", "simulation", "design"},
    {"dynamics", "gazebo"},
    {"trajectory", "workspace"},
    {"planning"},
    {"controller", "identification"},
    {"ros", "ros2_control", "report", "__init__"},
    {"client"},
    {"testing"},
    {"cli"},
]
LAYER_OF = {name: index for index, names in enumerate(LAYERS) for name in names}
ONLY_IN = {"rclpy": "ros", "matplotlib": "report", "mujoco": "description"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: the cache does not follow relative imports"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    for path in (ROOT / "mb_dynamics").rglob("*.py"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        for library, part, *_ in (f"{name}.".split(".") for name in imports_of(path)):
            if library == "mb_dynamics":
                assert part == own or LAYER_OF[part] < LAYER_OF[own], f"{path} imports {part}"
            assert ONLY_IN.get(library, own) == own, f"{path} imports {library}"


def test_no_class_name_is_defined_twice():
    texts = [path.read_text() for path in (ROOT / "mb_dynamics").rglob("*.py")]
    counts = Counter(re.findall(r"^class _?(\w+)", "\n".join(texts), re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []


def test_numbas_internals_stand_in_one_file():
    private = re.compile(
        r"numba\.core|_nrt\b|dispatcher\._|_rebuild|_final_module|_getvalue|magic_tuple"
    )
    paths = (ROOT / "mb_dynamics").rglob("*.py")
    assert [path.name for path in paths if private.search(path.read_text())] == ["jit.py"]


def test_the_library_and_the_commands_start_without_ros():
    code = "import sys, mb_dynamics.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not set(loaded) & set(ONLY_IN)


def examples_on(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples_on(page) and page.name not in RUN_UNDER_ROS],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples_on(page):
        exec(example, names)


def test_the_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
