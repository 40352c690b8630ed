"""Bad measurements, faults, the lifecycle and parameters, on both transports."""

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from numpy.testing import assert_allclose
from ros.rig import KD, KP, MILLISECOND, SECOND, trajectory
from sensor_msgs.msg import JointState

XYZ, MOTORS = ["x", "y", "z"], ["motor1", "motor2", "motor3"]
HOME, REST = np.array([0, 0, -0.75]), np.zeros(3)
AWAY = np.array([0.15, -0.05, 0.03])


def weight_at(rig, positions):
    return rig.at_rest(rig.coordinates_at(positions) - HOME)[1]


def assert_latched_until_reactivation(rig, reason):
    assert reason in rig.wait_for_state("fault")["reason"]
    rig.session.wait_for(lambda: rig.diagnostics["level"] == DiagnosticStatus.ERROR, "an error")
    assert "at fault" in rig.send(trajectory(XYZ, (1, HOME)))["reason"]
    rig.start_afresh()
    rig.move(AWAY, 1)


def test_actuators_are_matched_by_name_among_other_joints_and_publishers(rig):
    rig.measure(rig.time + 50 * SECOND, [np.nan], names=["gripper"])
    rig.time += MILLISECOND
    errors, names = np.array([0.01, 0.02, 0.03]), ["motor3", "wheel", "motor1", "motor2"]
    one, two, three = rig.home - errors
    rig.measure(rig.time, [three, np.nan, one, two], [0.3, np.nan, 0.1, 0.2], names)
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] + KP * errors - KD * 10 * errors, atol=1e-6)


def test_actuators_may_come_in_separate_messages(rig):
    rig.time += MILLISECOND
    for name, position in zip(MOTORS, rig.home, strict=True):
        rig.measure(rig.time, [position - 0.01], [0], [name])
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] + KP * 0.01, atol=1e-6)
    assert rig.commands.take() is None


def test_missing_velocities_come_from_differences(rig):
    rig.time += MILLISECOND
    rig.measure(rig.time, rig.home + 0.001)
    assert_allclose(rig.answer()[-1], rig.at_rest()[1] - KP * 0.001 - KD * 1.0, atol=1e-6)


def test_bad_measurements_are_ignored_and_reported(rig):
    later, off = rig.time + MILLISECOND // 2, rig.home + 0.1
    rig.measure(rig.time, off, REST)
    for measurement, reason in [
        ((rig.time - MILLISECOND, off, REST), "older than the one before"),
        ((later, [np.nan, 0, 0], REST), "not finite"),
        ((later, off[:2], REST), "one value for each name"),
        ((later, off, [0, np.inf, 0]), "not finite"),
        ((later, off, [0]), "one value for each name"),
    ]:
        rig.measure(*measurement)
        rig.wait_for_warning(reason)
    assert_allclose(rig.run(1).commands[0], rig.at_rest()[1], atol=1e-6)


def test_measurements_that_cease_end_the_commands(rig):
    rig.tell_time(rig.time)
    rig.move(AWAY, 0.3)
    run = rig.run(100)
    last = run.positions[-2] + 1e-3 * run.velocities[-2]
    rig.tell_time(rig.time + SECOND)
    assert_allclose(rig.next_command(), weight_at(rig, last), atol=1e-6)
    rig.assert_silent()
    rig.session.wait_for(lambda: len(rig.forwarded) == 2, "a replacement")
    assert "stale" in rig.wait_for_status("aborted")["reason"]
    assert_latched_until_reactivation(rig, "the measurement of motor1 is stale")


def test_a_tracking_error_brakes_and_holds_with_feedback(rig):
    assert rig.set(max_tracking_error=0.02).successful
    rig.move(AWAY, 0.3)
    run = rig.run(100, error=0.019)
    run += rig.run(100, error=np.array([0, 0.021, 0]))
    run.assert_smooth(acceleration=120)
    assert not run.velocities[-1].any()
    assert_allclose(run.commands[-1] - run.efforts[-1], [0, KP * 0.021, 0], atol=1e-6)
    assert_latched_until_reactivation(rig, "the tracking error of motor2 is 0.021")


def test_a_saturated_command_is_clipped_and_reported(rig):
    limit = rig.robot.limits["motor1"].effort
    run = rig.run(1, error=np.array([0.3, -0.3, 0]))
    assert_allclose(run.commands[0], [limit, -limit, rig.at_rest()[1][2]], atol=1e-6)
    rig.wait_for_warning("saturated a command: motor2")
    assert rig.diagnostics["state"] == "holding"


def test_a_failed_solve_in_mid_motion_brakes(rig):
    rig.move(AWAY, 0.3)
    run = rig.run(100)
    rig.push([1.7e308] * 6)
    run += rig.run(100)
    run.assert_smooth(acceleration=120)
    assert np.abs(run.commands).max() < 50
    assert not run.velocities[-1].any()
    assert_latched_until_reactivation(rig, "efforts are not finite")


def test_a_measured_pose_that_cannot_be_ends_the_commands(rig):
    run = rig.run(1, error=np.array([0, 0, 4]))
    assert_allclose(run.commands[0], rig.at_rest()[1], atol=1e-6)
    rig.assert_silent()
    assert_latched_until_reactivation(rig, "check signs and zeros")


@pytest.mark.parametrize("jump", [5 * SECOND, -SECOND // 2])
def test_a_jump_in_time_ends_the_commands_and_the_reference_brakes(rig, jump):
    assert rig.set(exit_effort="zero").successful
    rig.move(AWAY, 0.3)
    run = rig.run(100)
    rig.time += jump
    assert not rig.run(1).commands.any()
    run += rig.run(100, commanded=False)
    run.assert_smooth(acceleration=120)
    assert not run.velocities[-1].any()
    assert rig.commands.take() is None
    assert_latched_until_reactivation(rig, "time jumped")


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
    rig.run(1, error=0.05)
    assert rig.transition("deactivate")
    expected = 0.5 * weight_at(rig, rig.home - 0.05) * (exit_effort == "gravity")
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


def test_with_zero_gains_the_robot_floats_and_gains_hold_it_where_it_is(rig):
    assert rig.set(kp=0, kd=0, max_tracking_error=0.01).successful
    elsewhere, weight = rig.at_rest(AWAY)
    run = rig.run(2, error=rig.home - elsewhere)
    assert_allclose(run.commands[-1], weight, atol=1e-6)
    assert_allclose(run.positions[-1], rig.home, atol=1e-9)
    assert rig.set(kp=[100, 200, 300]).successful
    rig.position = elsewhere
    assert_allclose(rig.run(1, error=0.001).commands[0] - weight, [0.1, 0.2, 0.3], atol=1e-6)


def test_a_floating_robot_starts_its_trajectory_where_it_is(rig):
    assert rig.set(kp=0, kd=0).successful
    rig.run(1, error=rig.home - rig.at_rest(AWAY)[0])
    rig.move(0, 0.2)
    assert_allclose(rig.coordinates_at(rig.run(100).positions[-1]), HOME + AWAY / 2, atol=1e-7)


def test_the_payload_mass_changes_while_running(rig):
    assert rig.set(payload_mass=2).successful
    assert_allclose(rig.run(1).commands[0], rig.at_rest(payload=2.0)[1], atol=1e-6)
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
    rig.run(1, error=rig.home - rig.at_rest(AWAY)[0])
    subscription = node.create_subscription(JointState, topic, lambda state: shown.append(state), 1)
    rig.session.wait_for(lambda: shown, topic)
    node.destroy_subscription(subscription)
    assert shown[0].name == rig.robot.joints
    assert_allclose(shown[0].position, rig.robot.positions_at(XYZ, HOME + AWAY), atol=1e-7)


def test_diagnostics_tell_the_transport_and_count_missed_cycles(rig, transport):
    missed = int(rig.diagnostics["missed_cycles"])
    rig.time += 7 * MILLISECOND
    rig.run(1)
    rig.session.wait_for(lambda: int(rig.diagnostics["missed_cycles"]) == missed + 7, "the count")
    assert rig.diagnostics["transport"] == transport
    assert (
        0 < float(rig.diagnostics["cycle_time_median"]) <= float(rig.diagnostics["cycle_time_max"])
    )
    assert 0.1 < float(rig.diagnostics["singularity_margin"]) <= 1
