"""Seeded MJCF models with every kind of joint, equality, tendon and passive term that is read."""

import mujoco
import numpy as np

from support.mujoco_oracle import MujocoOracle

# Of the arm's six joints, a3 follows a2, and a tendon drives a4 and a5, which a second one ties.
DRIVEN = ["a1", "a0", "a2", "pull"]


def random_mjcf(seed):
    """Return one that is clear of singularities, near which two solvers may take two branches."""
    random = np.random.default_rng(seed)
    while True:
        oracle = MujocoOracle(mujoco.MjModel.from_xml_string(text := _with_home(random)), DRIVEN)
        if np.linalg.cond(oracle.rows(oracle.start)[1]) < 300:
            return text


def _with_home(random):
    """Two free bodies are welded to distant places, to which the key `home` takes them."""
    text = _open_model(random)
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    for _ in range(30):
        mujoco.mj_fwdPosition(model, data)
        step, rows = np.zeros(model.nv), data.efc_J.reshape(-1, model.nv)[: data.ne]
        step[-12:] = np.linalg.lstsq(rows[:, -12:], data.efc_pos[: data.ne], rcond=None)[0]
        mujoco.mj_integratePos(model, data.qpos, step, -0.8)
    key = f'<keyframe><key name="home" qpos="{" ".join(map(str, data.qpos))}"/></keyframe>'
    return text.replace("</mujoco>", f"{key}</mujoco>")


def _open_model(random):
    def numbers(count=1, low=-1.0, high=1.0):
        return " ".join(map(str, random.uniform(low, high, count)))

    def place():
        return f'pos="{numbers(3, -0.3, 0.3)}" euler="{numbers(3, -170, 170)}"'

    def passive():
        names = ("damping", "frictionloss", "armature", "stiffness")
        return " ".join(f'{name}="{numbers(1, 0.01, 0.2)}"' for name in names)

    def joint(name, kind=None):
        kind = kind or random.choice(["hinge", "hinge", "slide"])
        reach = 40 if kind == "hinge" else 0.3
        ref, springref = random.uniform(-reach, reach, 2)
        return (
            f'<joint name="{name}" type="{kind}" axis="{numbers(3)}" pos="{numbers(3, -0.1, 0.1)}" '
            f'ref="{ref}" springref="{springref}" {passive()}/>'
        )

    def chain(name, *joints):
        text = ""
        for index, inside in reversed(list(enumerate(joints))):
            shape = random.choice(["box", "capsule", "ellipsoid", "cylinder"])
            geom = f'<geom type="{shape}" size="{numbers(3, 0.02, 0.08)}" {place()}/>'
            site = f'<site name="{name}{index}_site" {place()}/>'
            text = f'<body name="{name}{index}" {place()}>{inside}{geom}{site}{text}</body>'
        return text

    ball = f'<joint type="ball" pos="{numbers(3, -0.1, 0.1)}"/>'
    pairs = joint("a0") + joint("a1"), "", joint("a2"), joint("a3") + joint("a4"), joint("a5")
    return f"""
<mujoco>
  <option gravity="{numbers(3, -9, 9)}" jacobian="dense"><flag contact="disable"/></option>
  <worldbody>
    <site name="hook" {place()}/>
    {chain("a", *pairs)}
    {chain("b", joint("b0", "hinge"), joint("b1", "hinge"), joint("b2") + ball)}
    {chain("c", joint("c0", "hinge"), joint("c1", "hinge"), joint("c2"))}
    {chain("d", "<freejoint/>")}
    {chain("e", "<freejoint/>")}
  </worldbody>
  <tendon>
    <fixed name="pull" {passive()} springlength="0.1">
      <joint joint="a4" coef="{numbers(1, 0.5, 1)}"/><joint joint="a5" coef="0.3"/></fixed>
    <fixed name="left"><joint joint="a4" coef="1"/></fixed>
    <fixed name="right"><joint joint="a5" coef="1"/><joint joint="a0" coef="0.2"/></fixed>
    <spatial name="strut" {passive()}><site site="hook"/><site site="a2_site"/></spatial>
    <spatial name="rope" damping="0.1" stiffness="3" frictionloss="0.2">
      <site site="a0_site"/><site site="a1_site"/><site site="c1_site"/>
      <pulley divisor="2"/><site site="hook"/><site site="a4_site"/></spatial>
  </tendon>
  <equality>
    <weld body1="b2" body2="a2" anchor="{numbers(3, -0.1, 0.1)}"/>
    <connect body1="c2" body2="a4" anchor="{numbers(3, -0.3, 0.3)}"/>
    <weld site1="d0_site" site2="a3_site"/>
    <weld body1="a4" body2="e0" anchor="{numbers(3, -0.1, 0.1)}" relpose="{numbers(7)}"/>
    <connect site1="hook" site2="a0_site" active="false"/>
    <joint joint1="a3" joint2="a2" polycoef="{numbers(1, -0.002, 0.002)} {numbers()} 0 0 0"/>
    <tendon tendon1="left" tendon2="right" polycoef="0.001 {numbers(1, 0.5, 1)} 0 0 0"/>
  </equality>
  <actuator>
    <motor joint="a1" gear="{numbers(1, -9, -2)}" damping="0.01" armature="0.002"/>
    <position joint="a0" kp="50"/><velocity joint="a0"/>
    <general jointinparent="a2"/>
    <motor tendon="pull" gear="3" armature="0.01"/>
  </actuator>
</mujoco>"""
