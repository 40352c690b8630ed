"""What `Feedforward` takes, and what it does with bad input."""

import copy
import tracemalloc

import numpy as np
import pytest

import mb_dynamics as mb
from support import assert_same_efforts, robot_named, sway
from support.families import four_bar
from support.snippets import pendulum, two_link_arm

X, V, A = np.array([[0.1, -0.05, -0.8], [1.0, 2.0, -0.5], [20.0, -30.0, 10.0]])


@pytest.fixture
def feedforward():
    return mb.Feedforward(robot_named("delta"))


def test_any_kind_of_sequence_will_do(feedforward):
    expected = feedforward(X, V, A)
    read_only, strided = X.copy(), np.c_[V, V][:, 0]
    read_only.flags.writeable = False
    assert_same_efforts(feedforward(read_only, strided, A.astype(int)), expected)
    assert_same_efforts(feedforward(list(X), tuple(V), A.astype(np.float32)), expected)
    assert_same_efforts(feedforward(X.astype(">f8"), V, A), expected)
    out = np.zeros((3, 2))
    feedforward(X, V, A, out=out[:, 1])
    assert_same_efforts(out[:, 1], expected)


def test_results_are_not_overwritten_by_the_next_cycle(feedforward):
    results = feedforward(X, V, A), feedforward.positions, feedforward.velocities
    kept = copy.deepcopy(results)
    feedforward(X + 0.1, -V, A)
    np.testing.assert_array_equal(results, kept)


def test_a_cycle_allocates_nothing(feedforward):
    out = np.empty(3)
    assert feedforward(X, V, A, out=out) is out
    calls = [None] * 1000
    tracemalloc.start()
    for _ in calls:
        feedforward(X, V, A, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(calls)


def test_along_is_the_same_cycle_for_each_row(feedforward):
    x, v, a = sway(X, 0.1, np.linspace(0, 0.3, 30))
    wrenches = np.random.default_rng(0).normal(size=(30, 6))
    payloads = [mb.Payload(0.1 * row, (0.1, 0, 0), (1e-3,) * 3) for row in range(30)]
    single = mb.Feedforward(feedforward.robot)
    for loads, rows in (
        ({"wrench": wrenches, "payload": payloads}, zip(wrenches, payloads, strict=True)),
        ({"wrench": wrenches[0], "payload": np.arange(30)}, [(wrenches[0], m) for m in range(30)]),
        ({"payload": 0.5}, [(None, 0.5)] * 30),
    ):
        expected = [single(x[i], v[i], a[i], wrench=w, payload=p) for i, (w, p) in enumerate(rows)]
        np.testing.assert_array_equal(feedforward.along(x, v, a, **loads), expected)
    np.testing.assert_array_equal(feedforward.positions, single.positions)
    assert feedforward.along(x[:0], v[:0], a[:0]).shape == (0, 3)


def test_a_copy_goes_its_own_way(feedforward):
    feedforward(X, V, A)
    for duplicate in (copy.copy(feedforward), copy.deepcopy(feedforward)):
        np.testing.assert_array_equal(duplicate.positions, feedforward.positions)
        duplicate(X + 0.05, V, A)
        assert not np.allclose(duplicate.positions, feedforward.positions)


BAD_CALLS = [
    (lambda f: f(X[:2], V, A), ValueError, r"x must have shape \(3,\), not \(2,\)"),
    (lambda f: f(X, V[None], A), ValueError, "v must have shape"),
    (lambda f: f(X, V, 0.0), ValueError, "a must have shape"),
    (lambda f: f(X, V, None), ValueError, "a must have shape"),
    (lambda f: f(X, "fast", A), ValueError, "v must be real numbers"),
    (lambda f: f(X + 1j, V, A), ValueError, "x must be real numbers"),
    (lambda f: f(X * [1, np.nan, 1], V, A), ValueError, r"x\[1\] is nan"),
    (lambda f: f(X, V, A * np.inf), ValueError, r"a\[0\] is inf"),
    (lambda f: f(X, V * 1e200, A), ValueError, "too large"),
    (lambda f: f(X, V, A, out=np.empty(2)), ValueError, "out must be"),
    (lambda f: f(X, V, A, out=np.empty(3, np.float32)), ValueError, "out must be"),
    (lambda f: f(X, V, A, wrench=[1, 2, 3]), ValueError, "wrench must have shape"),
    (lambda f: f(X, V, A, wrench=[0, 0, 0, np.nan, 0, 0]), ValueError, r"wrench\[3\] is nan"),
    (lambda f: f(X, V, A, payload=-1.0), ValueError, "must not be negative"),
    (lambda f: f(X, V, A, payload=np.inf), ValueError, "not finite"),
    (
        lambda f: f(X, V, A, payload=mb.Payload(1, inertia=(1, 1, -1))),
        ValueError,
        "negative moment",
    ),
    (lambda f: f([0, 0, -1.2], V, A), mb.UnreachableError, r"z=-1.2 is out of reach.*z=-1.139"),
    (lambda f: f([1e300, 0, 0], V, A), mb.UnreachableError, "out of reach"),
    (lambda f: f.along([X, X / 2, X * 2], [V] * 3, [A] * 3), mb.UnreachableError, "^row [12]: "),
    (lambda f: f.along([X, X], [V], [A, A]), ValueError, "v must have shape"),
    (
        lambda f: f.along([X, X], [V, V * np.nan], [A, A]),
        ValueError,
        "row 1: .* a rate .* not finite",
    ),
    (lambda f: f.along([X, X], [V, V], [A, A], payload=[1, -1]), ValueError, "negative in row 1"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_a_bad_call_is_refused_and_changes_nothing(feedforward, call, error, message):
    untouched = mb.Feedforward(feedforward.robot)
    for each in (feedforward, untouched):
        each(X + 0.01, V, A)
    with pytest.raises(error, match=message):
        call(feedforward)
    np.testing.assert_array_equal(feedforward.positions, untouched.positions)
    np.testing.assert_array_equal(feedforward(X, V, A), untouched(X, V, A))


def test_out_is_untouched_by_a_failure(feedforward):
    out = np.full(3, 7.0)
    with pytest.raises(mb.UnreachableError):
        feedforward(X * 3, V, A, out=out)
    assert (out == 7).all()


def test_full_reach_is_singular():
    with pytest.raises(mb.SingularityError, match="x=2, z=0 is at or beyond a singular pose"):
        mb.Feedforward(mb.load(two_link_arm()))([2, 0], [0, 0], [0, 0])


def test_a_dead_centre_is_singular():
    robot = mb.load(four_bar().urdf(), actuators=["rocker_pin"])
    feedforward = mb.Feedforward(robot, coordinates=["crank_pin"], cross_singularities=True)
    in_line = np.arccos((0.45**2 + 0.4**2 - 0.3**2) / (2 * 0.45 * 0.4)) - 1.0
    with pytest.raises(mb.SingularityError, match="actuators cannot hold"):
        feedforward([in_line], [0], [0])
    before, beyond = (feedforward([in_line + turn], [0], [0])[0] for turn in (0.01, -0.01))
    assert before * beyond < 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("irsbot2_underconstrained/", {}, "too few actuators.*'platform'.*about y.*move freely"),
        ("triple_pendulum/", {}, "no actuators"),
        ("delta", {"coordinates": ["x", "y", "yaw"]}, "fix only 2 of delta's 3 degrees of freedom"),
        ("delta", {"coordinates": ["x", "y", "zz"]}, "unknown coordinate 'zz'"),
        ("delta", {"coordinates": ["x", "y", "y"]}, "named twice"),
        ("four_bar/", {"coordinates": ["x"]}, "needs a task link"),
    ],
)
def test_what_has_no_efforts_is_refused(name, options, message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.Feedforward(robot_named(name), **options)


def test_a_load_needs_a_task_link():
    with pytest.raises(ValueError, match="needs a task link"):
        mb.Feedforward(mb.load(pendulum()))([0], [0], [0], payload=1.0)


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_a_batch_is_along_for_each_motion(feedforward, threads):
    times = np.linspace(0, 0.5, 700)
    x, v, a = np.stack([sway(X, 0.1, times, seed) for seed in range(64)], axis=1)
    masses = np.random.default_rng(0).uniform(size=x.shape[:2])
    loads = {"wrench": np.arange(6.0)}
    feedforward(X, V, A)
    found = feedforward.batch(x, v, a, payload=masses, threads=threads, **loads)
    for index in range(len(x)):
        alone = copy.copy(feedforward).along(
            x[index], v[index], a[index], payload=masses[index], **loads
        )
        np.testing.assert_array_equal(found[index], alone)
    x[50, 7, 2] = -3
    with pytest.raises(mb.UnreachableError, match="motion 50, row 7: ") as caught:
        feedforward.batch(x, v, a, threads=threads)
    assert (caught.value.motion, caught.value.row) == (50, 7)
