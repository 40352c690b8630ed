"""Small descriptions, written inline."""

import numpy as np

BOB = (
    '<inertial><origin xyz="0.5 0 0"/><mass value="2"/>'
    '<inertia ixx="0.01" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial>'
)
#: Of a link with BOB, about its hinge; and the torque that holds it level.
BOB_INERTIA, BOB_WEIGHT = 0.1 + 2 * 0.5**2, -2 * 9.81 * 0.5


def arm(name, parent="base", extras="", kind="continuous", xyz="0 0 0", inertial=BOB):
    """A link called `name`_link, on a hinge about y that is level at 0."""
    return (
        f'<link name="{name}_link">{inertial}</link>\n'
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{name}_link"/>'
        f'<origin xyz="{xyz}"/><axis xyz="0 1 0"/>{extras}</joint>\n'
    )


def urdf(*parts, settings=""):
    body = "".join(parts)
    return (
        f'<robot name="sample">\n<link name="base"/>\n{body}'
        f"<mb_dynamics>{settings}</mb_dynamics>\n</robot>"
    )


def pendulum(extras="", settings='<actuator joint="hinge"/>', kind="continuous"):
    return urdf(arm("hinge", extras=extras, kind=kind), settings=settings)


def pinned_arm(reach, loop, settings=""):
    """Two links of 1 m, whose tip a loop of this name pins at x = `reach`."""
    ends = f'<predecessor link="base"><origin xyz="{reach} 0 0"/></predecessor>'
    ends += '<successor link="b_link"><origin xyz="1 0 0"/></successor>'
    pin = f'<loop name="{loop}" type="spherical">{ends}</loop>'
    return urdf(arm("a"), arm("b", "a_link", xyz="1 0 0"), pin, settings=settings)


def two_link_arm(settings=""):
    """Two links of 1 m in the x-z plane, with a tool at the tip and the elbow bent at home."""
    tool = (
        '<link name="tool"/><joint name="mount" type="fixed"><parent link="elbow_link"/>'
        '<child link="tool"/><origin xyz="1 0 0"/></joint>'
    )
    return urdf(
        arm("shoulder"),
        arm("elbow", "shoulder_link", xyz="1 0 0"),
        tool,
        settings='<task link="tool" coordinates="x z"/><actuator joint="shoulder"/>'
        f'<actuator joint="elbow"/><home joint="elbow" position="{np.pi / 2}"/>{settings}',
    )


MOTOR = '<actuator><motor joint="a"/></actuator>'
ROD = '<geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0"/>'


def body(name, inside="", joint="", geom=ROD):
    """An MJCF body called `name`_link, on a hinge about y unless `joint` says otherwise."""
    hinge = f'<joint name="{name}" {joint}/>'
    return f'<body name="{name}_link" pos="0.3 0 0">\n{hinge}\n{geom}{inside}</body>\n'


def mjcf(bodies, sections=MOTOR):
    defaults = '<default><joint axis="0 1 0"/></default>'
    return f"<mujoco>{defaults}\n<worldbody>\n{bodies}</worldbody>\n{sections}\n</mujoco>"
