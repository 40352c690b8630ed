"""`~/base_imu`, message by message. A node that has heard it needs it, so it has its own."""

import numpy as np
from geometry_msgs.msg import Vector3
from numpy.testing import assert_allclose
from ros.rig import HOME, MILLISECOND, REST, Rig, header
from sensor_msgs.msg import Imu

import mb_dynamics as mb
from support import robot_named
from support.carriers import imu_reading


def test_the_base_counts_in_the_efforts_until_its_imu_falls_silent(session):
    rig = Rig(session, robot_named("delta"), "/on_deck", base_smoothing=0.0)
    rig.start_afresh()
    rates = {"orientation": (0.3, -0.2, 1), "acceleration": (2, 0, 1)}
    turning = mb.BaseMotion(angular_velocity=(0.01, 0.02, 0), **rates)
    omega, force = (Vector3(x=x, y=y, z=z) for x, y, z in imu_reading(turning, [0, 0, -9.81]))

    def assert_efforts(base, frame="base", has_gyro=True):
        rig.time += MILLISECOND
        message = Imu(
            header=header(rig.time, frame), angular_velocity=omega, linear_acceleration=force
        )
        message.angular_velocity_covariance[0] = 0.0 if has_gyro else -1.0
        rig.publishers["base_imu"].publish(message)
        rig.measure(rig.time, rig.home, 0 * rig.home)
        assert_allclose(rig.answer()[3], rig.feedforward(HOME, REST, REST, base=base), atol=1e-9)

    assert_efforts(mb.BaseMotion(**rates), has_gyro=False)
    alpha = turning.angular_velocity / 0.001
    assert_efforts(
        mb.BaseMotion(
            angular_velocity=turning.angular_velocity, angular_acceleration=alpha, **rates
        )
    )
    assert_efforts(turning)
    assert_efforts(turning, "platform", has_gyro=False)
    rig.wait_for_warning("a link that is fixed to the root")

    for _ in range(30):
        rig.time += 5 * MILLISECOND
        rig.measure(rig.time, rig.home, np.zeros(3))
    assert "base_imu" in rig.wait_for_state("fault")["reason"]
    assert rig.stop() == 0
