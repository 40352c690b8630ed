import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli import compile as compile_command
from mb_dynamics.cli.main import main
from mb_dynamics.compiler import build, machine_code
from mb_dynamics.compiler.quantities import efforts
from mb_dynamics.core import cache
from mb_dynamics.core.sources import Sources
from mb_dynamics.dynamics.feedforward import efforts_kernel
from support.snippets import pendulum

# It calls one small compiled function, and prints 1 if that was not in the cache.
USER = """
from mb_dynamics.core.records import fence
fence()
print(sum(fence.stats.cache_misses.values()))
"""


@pytest.fixture
def directory(tmp_path, monkeypatch):
    mb.Feedforward(mb.load(pendulum()))([0], [0], [0])  # what all robots share is compiled by now
    mb.Simulator(mb.load(pendulum()))
    monkeypatch.setenv("MB_DYNAMICS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "cache"


@pytest.fixture
def builds(monkeypatch):
    calls, original = [], build.build_kernel
    monkeypatch.setattr(build, "build_kernel", lambda *args: calls.append(1) or original(*args))
    return calls


def start(code=USER, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **options
    )


def misses(process):
    out, _ = process.communicate()
    assert process.returncode == 0
    return int(out)


def torque(text=None, **options):
    return mb.Feedforward(mb.load(text or pendulum()), **options)([0], [0], [0])[0]


def test_a_kernel_is_built_again_for_whatever_changes_it(directory, builds, monkeypatch):
    assert torque() == torque(pendulum() + "<!-- a comment -->") == pytest.approx(-9.81)
    assert len(builds) == 1
    assert torque(pendulum().replace('value="2"', 'value="2.000000001"')) < -9.81 - 1e-9
    torque(friction_velocity=0.1)
    assert len(builds) == 3
    triple, cpu, features, version = machine_code.target()
    fewer = features.partition(",")[2]
    monkeypatch.setattr(machine_code, "target", lambda: (triple, cpu, fewer, version))
    torque()
    assert len(builds) == 4


def test_robots_that_differ_only_in_numbers_share_their_object_code(directory):
    light, heavy = (
        efforts_kernel(mb.load(pendulum().replace('value="2"', f'value="{mass}"')))
        for mass in (2.3, 3.7)
    )
    assert light.code.constants != heavy.code.constants
    stored = [entry.read_bytes() for entry in directory.iterdir()]
    assert sum(entry.endswith(heavy.code.object_code) for entry in stored) == 1
    assert light.code.object_code == heavy.code.object_code


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b[:-200] + bytes([b[-200] ^ 1]) + b[-199:],
    ],
)
def test_a_damaged_kernel_is_rebuilt(directory, builds, damage):
    expected = torque()
    for entry in directory.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert (torque(), torque(), len(builds)) == (expected, expected, 2)


def test_concurrent_starts_share_a_cache_and_mend_it(directory):
    assert all(misses(process) <= 1 for process in [start() for _ in range(3)])
    assert misses(start()) == 0
    for entry in directory.iterdir():
        entry.write_bytes(entry.read_bytes()[:-50])
    assert (misses(start()), misses(start())) == (1, 0)


def test_a_kill_while_writing_leaves_no_entry(directory):
    die = "import os, pathlib\npathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)\n"
    killed = start(die + USER)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert (misses(start()), misses(start())) == (1, 0)


def test_an_edit_to_imported_code_is_noticed_and_one_to_its_comments_is_not(directory, tmp_path):
    package = Path(shutil.copytree(Path(mb.__file__).parent, tmp_path / "mb_dynamics"))
    assert misses(start(cwd=tmp_path)) == 1
    imported = package / "core/cache.py"
    imported.write_text("# A comment.\n" + imported.read_text().replace('"""Where', '"""  Where'))
    assert misses(start(cwd=tmp_path)) == 0
    imported.write_text(imported.read_text() + "EDITED = True\n")
    assert misses(start(cwd=tmp_path)) == 1


def test_the_key_follows_every_import():
    reached = set(Sources.of(efforts.__name__).texts)
    assert {"mb_dynamics.compiler.symbolic.derivatives", "mb_dynamics.model.spatial"} <= reached


def test_no_compiled_code_depends_on_a_file_reader():
    package, compiled = Path(mb.__file__).parent, [build.__name__, efforts.__name__]
    for path in package.rglob("*.py"):
        if re.search(r"^@(jit|inner)$", path.read_text(), re.MULTILINE):
            compiled.append(".".join(path.relative_to(package.parent).with_suffix("").parts))
    assert len(compiled) > 30
    for module in compiled:
        reached = {name.split(".")[1] for name in Sources.of(module).texts}
        assert reached.isdisjoint({"description", "tables"}), module


def test_a_home_that_cannot_be_written_gets_a_private_stand_in(directory, builds, tmp_path):
    directory.write_text("a file, in which not even root can make entries")
    assert (torque(), len(builds)) == (torque(), 1)
    stand_in = cache.writable_directory()
    assert (stand_in.parent, stand_in.stat().st_mode & 0o777) == (tmp_path, 0o700)
    os.chmod(stand_in, 0o777)  # anyone could have put code there
    assert np.isfinite(torque())
    assert len(builds) == 2


def test_compile_fills_the_cache(directory, builds, tmp_path, monkeypatch):
    monkeypatch.setattr(compile_command, "find_spec", lambda name: None)  # see ros/test_startup.py
    (tmp_path / "robot.urdf").write_text(pendulum())
    assert main(["compile", str(tmp_path / "robot.urdf")]) == 0
    built = len(builds)
    torque()
    mb.Simulator(mb.load(pendulum()))
    assert len(builds) == built > 0
