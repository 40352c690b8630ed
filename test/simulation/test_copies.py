"""A copied or pickled `Simulator` is independent, and continues bit for bit like the original."""

import copy
import gc
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from support import robot_named
from support.copies import advanced, drag


def generated():
    simulator = mb.Simulator(robot_named("delta"))
    simulator.payload = 0.7
    return simulator


def loaded():
    simulator = mb.Simulator(robot_named("delta"), tolerance=1e-9)
    simulator.payload = 0.7
    simulator.set_wrench("platform", drag, point=(0.1, 0, 0))
    return simulator


def braked():
    simulator = mb.Simulator(robot_named("delta"))
    simulator.braked = True
    return simulator


def by_lagrange():
    return mb.Simulator(robot_named("four_bar/"), formulation="lagrange")


@cache
def parallelogram():
    return mb.load("four_bar", arguments={"coupler": 1.0, "rocker": 0.4})


def before_a_change_point():
    simulator = mb.Simulator(parallelogram(), formulation="newton_euler")
    simulator.reset({"crank_pin": 0.00125}, {"crank_pin": -0.4})
    return simulator


CASES = [generated, loaded, braked, by_lagrange, before_a_change_point]


def state_of(simulator):
    arrays = simulator.positions.tolist(), simulator.velocities.tolist()
    return simulator.time, *arrays, simulator.energy, simulator.change_points


def pickled(simulator):
    return pickle.loads(pickle.dumps(simulator))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
@pytest.mark.parametrize("new", CASES)
def test_a_copy_goes_its_own_way(new, duplicate):
    original = advanced(new(), 2)
    start, twin, spoiled = state_of(original), duplicate(original), duplicate(original)
    spoiled.braked = not spoiled.braked
    spoiled.payload = 2.0 if spoiled.robot.mechanism.task else 0.0
    advanced(spoiled, 1).reset()
    assert state_of(original) == start
    expected = state_of(advanced(original, 4))
    assert expected == state_of(advanced(new(), 6))
    del original, spoiled
    gc.collect(0)
    assert state_of(twin) == start
    assert state_of(advanced(twin, 4)) == expected


def test_the_cases_are_copied_amid_generated_steps_and_on_a_branch():
    assert advanced(generated(), 2)._running
    simulator = advanced(before_a_change_point(), 2)
    assert simulator._general.is_near_change_point
    assert not simulator.change_points
    assert advanced(simulator, 4).change_points


def test_a_shallow_copy_shares_the_robot_and_the_owner_of_a_wrench_function():
    class Wind:
        calls = 0

        def wrench(self, *state):
            self.calls += 1
            return np.zeros(6)

    simulator, wind = generated(), Wind()
    simulator.set_wrench("platform", wind.wrench)
    assert advanced(copy.copy(simulator), 1).robot is simulator.robot
    assert wind.calls


def test_a_pickle_holds_no_address_and_runs_in_a_fresh_process():
    simulators = [advanced(new(), 2) for new in CASES]
    sent, kernel = pickle.dumps(simulators), simulators[0]._generated.model.kernel(False, False)
    addresses = kernel.address, simulators[1]._general._hooks.hooks.addresses.max()
    assert not any(np.int64(address).tobytes() in sent for address in addresses)
    assert kernel.code.object_code not in sent
    program = (
        "import pickle, sys\n"
        "sys.path[:] = sys.argv[1:]\n"
        "simulators = pickle.load(sys.stdin.buffer)\n"
        "from support.copies import advanced\n"
        "pickle.dump([advanced(each, 4) for each in simulators], sys.stdout.buffer)"
    )
    returned = subprocess.check_output([sys.executable, "-c", program, *sys.path], input=sent)
    for there, here in zip(pickle.loads(returned), simulators, strict=True):
        assert state_of(there) == state_of(advanced(here, 4))
