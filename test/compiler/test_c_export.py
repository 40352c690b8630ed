import ctypes
import shutil
import subprocess

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.compiler.signature import Status
from support import DATA, assert_same_efforts, columns, robot_named, sway, table
from support.carriers import base_of, heaving
from support.families import four_bar, random_design
from support.five_bar import FIVE_BAR
from support.snippets import pendulum
from support.sweeps import long_test, sampled
from support.wrist import coupled

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion", "-O2"]
PAYLOAD = mb.Payload(
    0.4, (0.02, 0.01, -0.03), [[2e-3, 1e-4, 0], [1e-4, 3e-3, 2e-4], [0, 2e-4, 4e-3]]
)
WRENCH = np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7])


class Exported:
    def __init__(self, robot, directory, *options):
        (directory / "robot.urdf").write_text(robot.urdf, encoding="utf-8")
        arguments = [
            "export",
            directory / "robot.urdf",
            "--to",
            "c",
            "--name",
            "arm",
            "-o",
            directory,
        ]
        assert main([*map(str, arguments), *options]) == 0
        build = ["cc", "-std=c99", *STRICT, "-fPIC", "-shared", "arm.c", "-lm", "-o", "arm.so"]
        subprocess.run(build, cwd=directory, check=True)
        self.library = ctypes.CDLL(str(directory / "arm.so"))
        self.state, self.result = np.zeros(10_000), np.full((3, len(robot.actuators)), 7.0)
        self.library.arm_init(self.state.ctypes)

    def __call__(self, x, v, a, load=None):
        arrays = [np.array(each, dtype=float) for each in (x, v, a)]
        pointers = [array.ctypes for array in arrays] + [None if load is None else load.ctypes]
        return self.library.arm_efforts(self.state.ctypes, *pointers, self.result.ctypes)

    def assert_follows(self, feedforward, motion):
        is_loaded = feedforward.robot.mechanism.task is not None
        loads = {"wrench": WRENCH, "payload": PAYLOAD} if is_loaded else {}
        found = []
        for row in zip(*motion, strict=True):
            assert self(*row, np.r_[WRENCH, PAYLOAD.parameters] if is_loaded else None) == 0
            found.append(self.result.copy())
        positions, velocities, _, efforts = feedforward.actuators_along(*motion, **loads)
        for row, expected in enumerate((positions, velocities, efforts)):
            assert_same_efforts(np.array(found)[:, row], expected, 1e-10)


@pytest.mark.parametrize(
    "case", sampled(sorted(path.parent.name for path in DATA.glob("*/efforts.csv")), 2)
)
def test_c_agrees_with_numba_on_the_references(case, tmp_path):
    robot, rows = robot_named(f"{case}/"), table(DATA / case / "motion.csv")
    rows = np.r_[rows, rows[::-40]]  # and far jumps
    motion = [columns(rows, robot.coordinates, rate) for rate in ("", "_vel", "_acc")]
    Exported(robot, tmp_path).assert_follows(mb.Feedforward(robot), motion)


@pytest.mark.parametrize("smooth", [0.0, 0.05])
def test_c_agrees_on_a_random_mechanism_with_friction(smooth, tmp_path):
    robot = mb.load(random_design("planar", 1).urdf(cuts=1, frames=1))
    motion = sway(robot.home_coordinates, 0.01, np.linspace(0, 0.5, 30))
    exported = Exported(robot, tmp_path, "--friction-velocity", str(smooth))
    exported.assert_follows(mb.Feedforward(robot, friction_velocity=smooth), motion)


@long_test
def test_c_agrees_on_coupled_motors_with_load_friction(tmp_path):
    motion = sway(np.array([0.3, -0.4]), 0.5, np.linspace(0, 0.8, 60))
    Exported(coupled(), tmp_path).assert_follows(mb.Feedforward(coupled()), motion)


@long_test
def test_c_agrees_on_surplus_coordinates(tmp_path):
    design = four_bar()
    design.actuators["rocker_pin"] = ""
    robot = mb.load(design.urdf())
    turns = np.linspace(0, 7, 30)[:, None]
    *joints, _ = mb.Feedforward(robot, coordinates=["crank_pin"]).actuators_along(
        turns, turns, turns
    )
    Exported(robot, tmp_path).assert_follows(mb.Feedforward(robot), joints)


@long_test
def test_c_agrees_on_cables_that_only_pull(tmp_path):
    robot, random = mb.load(DATA / "cases/cables.urdf"), np.random.default_rng(0)
    motion = random.uniform(-1, 1, (3, 200, 2)) * [[[0.6]], [[1]], [[150]]]
    Exported(robot, tmp_path).assert_follows(mb.Feedforward(robot), motion)


def test_c_agrees_on_a_moving_base(tmp_path):
    robot, carrier = robot_named("delta"), heaving(0.3)
    exported, base = Exported(robot, tmp_path, "--moving-base"), base_of(*carrier)
    point = [0.1, -0.2, -0.8], [1, 2, -1], [30, 10, -20]
    load = np.r_[WRENCH, PAYLOAD.parameters, carrier[0][:2:-1], base.parameters[3:].ravel()]
    for given, loads in ((load, {"wrench": WRENCH, "payload": PAYLOAD, "base": base}), (None, {})):
        assert exported(*point, given) == Status.SUCCESS
        assert_same_efforts(exported.result[2], mb.Feedforward(robot)(*point, **loads), 1e-10)
    load[-1] = np.nan
    assert exported(*point, load) == Status.NOT_FINITE


def test_c_refuses_to_pass_a_type_2_singularity(tmp_path):
    exported, still = Exported(FIVE_BAR.robot, tmp_path), np.zeros(2)
    assert exported([0, 0.25], still, still) == Status.SUCCESS
    assert exported([0, 0.2], still, still) == Status.NOT_HELD


def test_c_crosses_on_purpose(tmp_path):
    exported = Exported(FIVE_BAR.robot, tmp_path, "--cross-singularities")
    motion = np.array([[[0, 0.25], [0, 0.2]], np.ones((2, 2)), np.ones((2, 2))])
    exported.assert_follows(mb.Feedforward(FIVE_BAR.robot, cross_singularities=True), motion)


def test_a_failure_is_a_code_and_changes_nothing(tmp_path):
    exported, still = Exported(robot_named("delta"), tmp_path), np.zeros(3)
    home, x = exported.state.copy(), [0.3, 0, -0.7]
    for status, arguments in {
        Status.NOT_REACHED: ([0, 0, -2], still, still),
        Status.NOT_FINITE: (x, still, still, np.r_[np.zeros(4), np.nan, np.zeros(11)]),
        Status.OVERFLOW: (x, still + 1e200, still),
        Status.NEGATIVE_PAYLOAD: (x, still, still, -np.eye(16)[6]),
    }.items():
        assert exported(*arguments) == status
        assert (exported.result == 7).all()
        np.testing.assert_array_equal(exported.state, home)


def test_a_solve_gives_up_after_its_steps(tmp_path):
    robot = robot_named("delta")
    exported, solution = Exported(robot, tmp_path), np.zeros(100)
    motion = np.array([[0.3, 0, -0.7], [1, 0, 0], [0, 2, 0]])
    arguments = exported.state.ctypes, *(row.ctypes for row in motion), None
    for steps, status in ((1, Status.NOT_REACHED), (1000, Status.SUCCESS)):
        assert (
            exported.library.arm_solve(*arguments, ctypes.c_long(steps), solution.ctypes) == status
        )
    expected = mb.Feedforward(robot).actuators_along(*motion[:, None])
    assert_same_efforts(solution[:12], np.ravel(expected))


def test_it_has_no_globals_and_needs_only_libm(tmp_path):
    Exported(robot_named("irsbot2"), tmp_path)
    subprocess.run(["cc", "-c", "-fno-stack-protector", "arm.c"], cwd=tmp_path, check=True)
    listed = subprocess.check_output(["nm", "arm.o"], cwd=tmp_path, text=True)
    symbols = [line.split()[-2:] for line in listed.splitlines()]
    assert {name for kind, name in symbols if kind.upper() in "BCD"} == set()
    assert {name for kind, name in symbols if kind == "T"} == {
        "arm_init",
        "arm_efforts",
        "arm_solve",
        "arm_distribute",
    }
    needed = {name for kind, name in symbols if kind == "U"}
    assert needed <= {"sin", "cos", "sqrt", "fmin", "fmax", "memcpy", "memset"}


@pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler")
def test_it_serves_cpp_and_keeps_odd_names_as_text(tmp_path):
    name = 'é */ "??/ \\'
    robot = mb.load(pendulum().replace('"hinge"', f"'{name}'").replace('"sample"', f"'{name}'"))
    Exported(robot, tmp_path)
    (tmp_path / "main.cpp").write_text(
        '#include <cstdio>\n#include "arm.h"\n'
        "int main() { arm_state state; arm_result result; arm_init(&state);\n"
        "  const char *names[] = arm_ACTUATOR_NAMES; const double x[] = arm_HOME, zero[] = {0};\n"
        "  if (arm_efforts(&state, x, zero, zero, nullptr, &result) != arm_SUCCESS) return 1;\n"
        '  std::printf("%s %g", names[0], result.effort[0]); }'
    )
    for companion in (["./arm.so"], ["-x", "c++", "arm.c"]):
        subprocess.run(["c++", *STRICT, "main.cpp", *companion], cwd=tmp_path, check=True)
        assert subprocess.check_output("./a.out", cwd=tmp_path).decode() == f"{name} -9.81"


def test_a_bad_name_writes_nothing(tmp_path, capsys):
    assert main(["export", "delta", "--to", "c", "--name", "../3d", "-o", str(tmp_path / "out")])
    assert "must be a letter" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
