"""Mechanisms so large that they are assembled without dense decompositions."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from support.designs import Design, X, Y, Z


def crank_row(count):
    """Four-bars in a row, each driven by the rocker of the one before."""
    design, feet = Design(), np.outer(0.3 * np.arange(count + 1), X)
    tops = feet + 0.2 * X + 0.2 * Z + 0.02 * np.outer(np.sin(range(count + 1)), X)
    for n, (foot, top) in enumerate(zip(feet, tops, strict=True)):
        crank = design.rod(f"crank{n}", foot, top)
        (design.join if n else design.drive)("revolute", "base", crank, foot, Y, name=crank)
    for n in range(count):
        bar = design.rod(f"bar{n}", tops[n], tops[n + 1])
        design.join("revolute", f"crank{n}", bar, tops[n], Y, name=bar)
        design.join("revolute", bar, f"crank{n + 1}", tops[n + 1], Y)
    return design


@pytest.mark.parametrize("nullity", [0, 3, 20])
def test_a_sparse_null_space_is_the_dense_one(nullity):
    random = np.random.default_rng(0)
    values = np.r_[np.zeros(nullity), 5e-9, 2e-8, np.geomspace(1e-6, 1, 198 - nullity)]
    turns = [np.kron(np.eye(50), np.linalg.qr(random.normal(size=(4, 4)))[0]) for _ in range(2)]
    order = random.permutation(200)
    matrix = turns[0] * values[order] @ turns[1]
    found, expected = SparseMatrix(matrix).null_space(1e-8), turns[1][order <= nullity].T
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)


def test_many_loops_close_from_a_guess_and_are_counted():
    guess = "".join(f'<home joint="bar{n}" position="0.05"/>' for n in range(64))
    robot = mb.load(crank_row(64).urdf(frames=1).replace("</mb_", f"{guess}</mb_"))
    assert is_sparse(robot.home_configuration.jacobian)
    assert (robot.mobility, robot.freedoms.redundant_constraints) == (1, 3 * 64)
    assert robot.home_configuration.loop_gap < 1e-12
    assert not robot.freedoms.home_is_singular


def test_the_noise_of_a_long_chain_is_not_taken_for_rounding():
    design, angles = Design(), np.linspace(0.3, 2.8, 401)
    points = np.outer(np.cos(angles), X) - np.outer(np.sin(angles), Z)
    links = ["base", *(design.rod(f"link{n}", *points[n : n + 2]) for n in range(400)), "base"]
    for n, point in enumerate(points):
        design.join("revolute", *links[n : n + 2], point, Y)
    robot = mb.load(design.urdf(frames=1))
    assert (robot.mobility, robot.assembly.repair) == (398, None)
