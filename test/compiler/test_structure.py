"""What the compiler finds in a description, which is what makes its cycle fast."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.compiler import machine_code
from mb_dynamics.dynamics.feedforward import efforts_kernel
from support import assert_same_efforts, robot_named, sway
from support.families import delta, four_bar
from support.sweeps import seeds


@pytest.mark.parametrize(
    ("name", "lanes", "unknowns"),
    [
        ("delta", (3,), 9),
        ("delta/", (3,), 9),
        ("irsbot2", (2,), 6),
        ("irsbot2/", (2,), 6),
        ("delta_ball_joints/", (3,), 9),
        ("delta4", (3, 1), 12),
        ("stewart/", (6,), 18),
    ],
)
def test_limbs_share_lanes_and_explicit_joints_are_eliminated(name, lanes, unknowns):
    kernel = efforts_kernel(robot_named(name)).code
    assert (kernel.lanes, kernel.unknowns) == (lanes, unknowns)


@pytest.mark.parametrize("ball_joints", [False, True])
@pytest.mark.parametrize("seed", seeds(1))
def test_cuts_frames_and_dimensions_cost_next_to_nothing(seed, ball_joints):
    plain = efforts_kernel(mb.load(delta(ball_joints=ball_joints).urdf())).code
    varied = delta((0.33, 0.35, 0.38), ball_joints).urdf(cuts=seed, frames=seed)
    kernel = efforts_kernel(mb.load(varied)).code
    assert (kernel.lanes, kernel.unknowns) == ((3,), 9)
    assert kernel.operations["vector"] < 1.25 * plain.operations["vector"]


def test_the_work_grows_linearly_with_the_limbs():
    few, many = (efforts_kernel(mb.load(delta((0.35,) * limbs).urdf())).code for limbs in (8, 19))
    assert many.lanes == (8, 8, 3)
    assert many.operations["scalar"] / 19 < 1.05 * few.operations["scalar"] / 8


def test_a_near_parallelogram_is_not_taken_for_one():
    exact, near = (mb.load(four_bar(0.1, 0.4, 0.1 + extra, 0.4).urdf()) for extra in (0, 1e-8))
    assert (efforts_kernel(exact).code.unknowns, efforts_kernel(near).code.unknowns) == (0, 2)


@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_one_newton_step_suffices_at_a_millisecond(name):
    robot = robot_named(name)
    kernel, motion = (
        efforts_kernel(robot),
        sway(robot.home_coordinates, 0.15, np.arange(500) * 2e-3),
    )
    outputs, rows, _ = kernel.along(kernel.new_state(), *motion)
    assert (rows, outputs["iterations"][4:].max()) == (500, 1)


def test_the_vector_width_does_not_change_a_bit(monkeypatch):
    triple, _, features, version = machine_code.target()
    if "+fma" not in features.split(","):
        pytest.skip("the narrower targets tried here are x86's, with fused multiply-add")
    robot = robot_named("stewart/")
    motion = sway(np.zeros(6), 0.02, np.linspace(0, 0.5, 100))
    native = mb.Feedforward(robot).along(*motion)
    monkeypatch.setattr(machine_code, "target", lambda: (triple, "x86-64", "+avx,+fma", version))
    np.testing.assert_array_equal(mb.Feedforward(robot).along(*motion), native)
    # Two lanes, and no fused multiply-add, whose single rounding does move the last digits.
    monkeypatch.setattr(machine_code, "target", lambda: (triple, "x86-64", "", version))
    assert_same_efforts(mb.Feedforward(robot).along(*motion), native, 1e-12)
