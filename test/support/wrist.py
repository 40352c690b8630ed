"""A two-link arm with coupled motors or lossy gearboxes, and its efforts in closed form."""

from functools import cache

import numpy as np

import mb_dynamics as mb

ARM = """<robot name="wrist">
  <link name="b"/>
  <link name="u"><inertial><origin xyz="0.15 0 0"/><mass value="2"/>
    <inertia ixx="0.001" iyy="0.015" izz="0.015" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <link name="w"><inertial><origin xyz="0.125 0 0"/><mass value="1"/>
    <inertia ixx="0.001" iyy="0.005" izz="0.005" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="j1" type="revolute"><parent link="b"/><child link="u"/><axis xyz="0 -1 0"/>
    <limit lower="-3" upper="3" effort="200" velocity="20"/>{dynamics}</joint>
  <joint name="j2" type="revolute"><parent link="u"/><child link="w"/><origin xyz="0.3 0 0"/>
    <axis xyz="0 -1 0"/><limit lower="-3" upper="3" effort="200" velocity="20"/>{dynamics}</joint>
  {transmission}<mb_dynamics><task link="w" coordinates="j1 j2"/>{settings}</mb_dynamics>
</robot>"""

TRANSMISSION = """<ros2_control name="s" type="system">
  <joint name="j1"><command_interface name="effort"/></joint>
  <joint name="j2"><command_interface name="effort"/></joint>
  <transmission name="t"><plugin>transmission_interface/{kind}Transmission</plugin>
    <actuator name="a2" role="actuator2"><mechanical_reduction>-20</mechanical_reduction></actuator>
    <actuator name="a1" role="actuator1"><mechanical_reduction>10</mechanical_reduction></actuator>
    <joint name="j1" role="joint1"><mechanical_reduction>2</mechanical_reduction></joint>
    <joint name="j2" role="joint2"><mechanical_reduction>3</mechanical_reduction></joint>
  </transmission></ros2_control>"""
#: The motors' angles per joint angle, for each kind of that transmission.
RATIOS = {
    "Differential": np.array([[20.0, 30.0], [-40.0, 60.0]]),
    "FourBarLinkage": np.array([[20.0, 0.0], [-20.0, -60.0]]),
}
DIFFERENTIAL = TRANSMISSION.format(kind="Differential")

MOTORS = {
    "rotor_inertia": (2e-5, 1e-5),
    "damping": (2e-4, 1e-4),
    "friction": (0.01, 0.005),
    "offset": (0.004, -0.002),
    "damping_asymmetry": (5e-5, -3e-5),
    "load": (0.12, 0.08),
    "effort": (0.5, 0.2),
    "velocity": (150.0, 300.0),
}
GEARBOXES = {
    "rotor_inertia": (0.02, 0.01),
    "damping": (0.3, 0.3),
    "friction": (0.4, 0.4),
    "offset": (0.2, -0.1),
    "damping_asymmetry": (0.1, -0.05),
    "load": (0.15, 0.1),
}


def arm(transmission="", settings="", dynamics=""):
    return ARM.format(transmission=transmission, settings=settings, dynamics=dynamics)


def attributes(terms, index, names):
    return " ".join(f'{name}="{terms[name][index]}"' for name in names)


def motor_tags(terms=MOTORS):
    return "".join(f'<motor name="a{i + 1}" {attributes(terms, i, terms)}/>' for i in range(2))


@cache
def coupled():
    return mb.load(arm(DIFFERENTIAL, motor_tags()))


@cache
def lossy():
    settings = "".join(
        f'<actuator joint="j{i + 1}" {attributes(GEARBOXES, i, ["rotor_inertia"])}/>'
        f'<friction joint="j{i + 1}" {attributes(GEARBOXES, i, list(GEARBOXES)[3:])}/>'
        for i in range(2)
    )
    dynamics = f"<dynamics {attributes(GEARBOXES, 0, ['damping', 'friction'])}/>"
    return mb.load(arm("", settings, dynamics).replace('effort="200"', 'effort="14"'))


#: Each robot, with its drives' ratios and terms.
DRIVES = {
    "coupled": (coupled, RATIOS["Differential"], MOTORS),
    "lossy": (lossy, np.eye(2), GEARBOXES),
}


def rigid_efforts(q, v, a):
    (q1, q2), (v1, v2), (a1, a2) = q.T, v.T, a.T
    near, far, mixed = 0.015 + 2 * 0.15**2 + 0.3**2, 0.005 + 0.125**2, 0.3 * 0.125
    cos, sin = mixed * np.cos(q2), mixed * np.sin(q2)
    second = (far + cos) * a1 + far * a2 + sin * v1**2 + 9.81 * 0.125 * np.cos(q1 + q2)
    first = near * a1 + cos * (a1 + a2) - sin * (v1 + v2) ** 2 + 9.81 * 0.6 * np.cos(q1)
    return np.stack([first + second, second], axis=-1)


def motor_efforts(ratios, terms, q, v, a):
    terms, speed = {name: np.array(pair) for name, pair in terms.items()}, v @ ratios.T
    load = rigid_efforts(q, v, a) @ np.linalg.inv(ratios) + terms["rotor_inertia"] * (a @ ratios.T)
    dry = (terms["friction"] + terms["load"] * np.abs(load)) * np.sign(speed)
    viscous = terms["damping"] * speed + terms["damping_asymmetry"] * np.abs(speed)
    return load + dry + viscous + terms["offset"]
