"""Joint states, the lifecycle and parameters, message by message, on both transports."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from numpy.testing import assert_allclose
from ros.rig import AWAY, HOME, KD, KP, MILLISECOND, MOTORS, REST, SECOND, XYZ, trajectory
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from mb_dynamics.ros.transport.conversions import stamp_of


def weight_at(rig, positions):
    return rig.at_rest(rig.coordinates_at(positions) - HOME)[1]


def assert_latched_until_reset(rig, reason):
    assert reason in rig.wait_for_state("fault")["reason"]
    rig.session.wait_for(lambda: rig.diagnostics["level"] == DiagnosticStatus.ERROR, "an error")
    assert "at fault" in rig.send(trajectory(XYZ, (1, HOME)))["reason"]
    assert rig.session.call(Trigger, f"{rig.namespace}/feedforward/reset_fault").success
    assert rig.wait_for_state("holding")
    rig.move(AWAY, 1)


def test_actuators_are_matched_by_name_among_other_joints_and_publishers(rig):
    rig.measure(rig.time + 50 * SECOND, [np.nan], names=["gripper"])
    rig.time += MILLISECOND
    errors, names = np.array([0.005, 0.01, 0.015]), ["motor3", "wheel", "motor1", "motor2"]
    one, two, three = rig.home - errors
    rig.measure(rig.time, [three, np.nan, one, two], [0.15, np.nan, 0.05, 0.1], names)
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] + KP * errors - KD * 10 * errors, atol=1e-6)


def test_actuators_may_come_in_separate_messages(rig):
    rig.time += MILLISECOND
    for name, position in zip(MOTORS, rig.home, strict=True):
        rig.measure(rig.time, [position - 0.01], [0], [name])
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] + KP * 0.01, atol=1e-6)
    assert rig.commands.take() is None


@pytest.mark.parametrize("velocities", [(), [np.nan] * 3])
def test_missing_velocities_come_from_the_positions(rig, velocities):
    rig.time += MILLISECOND
    rig.measure(rig.time, rig.home + 0.001, velocities)
    # A third of the difference quotient, which is filtered over 2 ms.
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] - KP * 0.001 - KD / 3, atol=1e-6)


def test_a_bad_measurement_is_ignored_and_reported(rig):
    for change, reason in [
        ({"time": -2 * MILLISECOND}, "older than the one before"),
        ({"positions": [np.nan, 0, 0]}, "not finite"),
        ({"positions": rig.home[:2]}, "one value for each name"),
        ({"velocities": [0, np.inf, 0]}, "not finite"),
        ({"positions": rig.home + 0.5}, "jumped by 0.5"),
        ({"velocities": [0]}, "one value for each name"),
    ]:
        state = {"time": MILLISECOND // 2, "positions": rig.home + 0.01, "velocities": REST}
        state |= change
        rig.measure(rig.time + state.pop("time"), **state)
        rig.wait_for_warning(reason)
        rig.run(2)
    for command in iter(rig.commands.take, None):
        assert_allclose(command.data, rig.at_rest()[1], atol=1e-6)
    assert rig.diagnostics["state"] == "holding"


def test_when_states_cease_the_clock_runs_the_stop(rig):
    rig.tell_time(rig.time)
    rig.move(AWAY, 0.6)
    rig.run(100)
    ceased, clock, reports = rig.time, rig.time - 100 * MILLISECOND, []
    for waited in range(12, 200, 4):
        rig.tell_time(clock + waited * MILLISECOND)
        reports.append(rig.receive(rig.reports))
        assert stamp_of(reports[-1]) == ceased + waited * MILLISECOND
        if not any(reports[-1].velocity):
            break
    assert 150 <= waited < 160
    assert "stale" in rig.wait_for_status("aborted")["reason"]
    assert "the measurement of motor1 is stale" in rig.wait_for_state("fault")["reason"]


def test_a_tracking_error_is_a_fault_until_it_is_reset(rig):
    assert rig.set(max_tracking_error=0.02).successful
    rig.move(AWAY, 0.3)
    rig.run(100, error=0.019)
    rig.run(1, error=np.array([0, 0.021, 0]))
    refusal = rig.session.call(Trigger, f"{rig.namespace}/feedforward/reset_fault")
    assert (refusal.success, "still stopping" in refusal.message) == (False, True)
    assert not rig.run(100).velocities[-1].any()
    assert_latched_until_reset(rig, "the tracking error of motor2 is 0.021")


def test_a_saturated_command_is_clipped_and_reported(rig):
    assert rig.set(kp=1e5).successful
    weight, most = rig.at_rest()[1], rig.robot.limits["motor1"].effort / 3
    run = rig.run(1, error=np.array([0.01, -0.01, 0]))
    assert_allclose(run.commands[0], [most, weight[1] - most, weight[2]], atol=1e-4)
    rig.wait_for_warning("saturated a command: motor2")
    assert rig.diagnostics["state"] == "holding"


def test_a_first_pose_that_cannot_be_is_a_fault_and_nothing_is_commanded(rig):
    assert rig.transition("deactivate")
    rig.next_command()
    rig.run(1, commanded=False, error=np.array([0, 0, 4]))
    assert rig.transition("activate")
    assert "check signs and zeros" in rig.wait_for_state("fault")["reason"]
    rig.assert_silent()


def test_deactivation_brakes_then_gives_a_last_command(rig):
    assert rig.set(state_timeout=60, exit_effort="zero").successful
    rig.move(AWAY, 0.3)
    run = rig.run(100)
    client = rig.session.node.create_client(
        ChangeState, f"{rig.namespace}/feedforward/change_state"
    )
    rig.session.wait_for(client.service_is_ready, "the service")
    done = client.call_async(ChangeState.Request(transition=Transition(label="deactivate")))
    assert "deactivated" in rig.wait_for_status("aborted")["reason"]
    run += rig.run(50)
    rig.session.wait_for(done.done, "deactivation")
    run.assert_smooth(acceleration=120)
    assert run.commands[:-1].all()
    assert not run.commands[-1].any()
    assert not run.velocities[-1].any()
    rig.assert_silent()
    assert "not active" in rig.send(trajectory(XYZ, (1, HOME)))["reason"]
    assert rig.transition("activate")


@pytest.mark.parametrize("exit_effort", ["gravity", "zero"])
def test_the_last_command_is_the_exit_effort_at_the_measured_pose(rig, exit_effort):
    assert rig.set(exit_effort=exit_effort, feedforward_scale=0.5).successful
    rig.run(1, error=0.02)
    assert rig.transition("deactivate")
    expected = 0.5 * weight_at(rig, rig.home - 0.02) * (exit_effort == "gravity")
    assert_allclose(rig.next_command(), expected, atol=1e-6)
    rig.assert_silent()


def test_activation_takes_the_measured_pose_for_the_reference(rig):
    assert rig.transition("deactivate")
    rig.next_command()
    elsewhere, weight = rig.at_rest(AWAY)
    rig.run(1, commanded=False, error=rig.home - elsewhere)
    assert rig.transition("activate")
    _, position, _, _, command = rig.answer()
    assert_allclose([position, command], [elsewhere, weight], atol=1e-6)
    rig.move(0, 0.2)
    run = rig.run(200)
    assert_allclose(rig.coordinates_at(run.positions[99]), HOME + AWAY / 2, atol=1e-7)


def test_the_payload_mass_changes_while_running(rig):
    assert rig.set(payload_mass=2).successful
    assert_allclose(rig.run(1).commands[0], rig.at_rest(payload=2.0)[1], atol=1e-6)
    assert "to hold it at rest" in rig.set(payload_mass=250).reason
    assert rig.set(payload_mass=0).successful


def test_bad_parameters_are_rejected_and_change_nothing(rig):
    for change, reason in [
        ({"kp": [-1.0]}, "kp must be numbers from 0"),
        ({"kd": [float("nan")]}, "kd must be numbers"),
        ({"kp": [1.0, 2.0]}, "one for each of motor1, motor2, motor3"),
        ({"kp": [1.0], "payload_mass": "heavy"}, "payload_mass must be a number"),
        ({"exit_effort": "hold"}, "`gravity` or `zero`"),
        ({"lead": 5.0}, "lead"),
        ({"rate": 500.0}, "cannot change while it is in use"),
        ({"use_sim_time": False}, "cannot change"),
    ]:
        result = rig.set(**change)
        assert not result.successful
        assert reason in result.reason
    assert_allclose(rig.run(1, error=0.01).commands[0], rig.at_rest()[1] + KP * 0.01, atol=1e-6)


def test_passive_joints_go_out_for_display(rig):
    shown, node = [], rig.session.node
    topic = f"{rig.namespace}/feedforward/joint_states"
    assert rig.transition("deactivate")
    rig.run(1, commanded=False, error=rig.home - rig.at_rest(AWAY)[0])
    subscription = node.create_subscription(JointState, topic, lambda state: shown.append(state), 1)
    rig.session.wait_for(lambda: shown, topic)
    node.destroy_subscription(subscription)
    assert shown[0].name == rig.robot.joints
    assert_allclose(shown[0].position, rig.robot.positions_at(XYZ, HOME + AWAY), atol=1e-7)


def test_diagnostics_tell_the_transport_and_count_missed_cycles(rig, transport):
    missed = int(rig.diagnostics["missed_cycles"])
    rig.time += 5 * MILLISECOND
    rig.run(1)
    rig.session.wait_for(lambda: int(rig.diagnostics["missed_cycles"]) == missed + 5, "the count")
    assert rig.diagnostics["transport"] == transport
    assert (
        0 < float(rig.diagnostics["cycle_time_median"]) <= float(rig.diagnostics["cycle_time_max"])
    )
    assert 0.1 < float(rig.diagnostics["singularity_margin"]) <= 1
