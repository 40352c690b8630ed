"""SDF that our exporter did not write, in real Gazebo and in our reading of it."""

import pytest

import mb_dynamics as mb
from mb_dynamics.gazebo.server import Server
from support import DATA
from support.sdf_snippets import RandomSdf, arm, joint, link, model, plugin, sdf, weld, world
from support.sweeps import seeds

pytestmark = pytest.mark.usefixtures("gazebo")

STEP, STEPS = 2e-5, 5000
PHYSICS = (
    f'<physics name="p" type="dart"><max_step_size>{STEP}</max_step_size>'
    f"<real_time_factor>0</real_time_factor></physics>{plugin('physics', 'Physics', '')}"
)


def difference(path, joints, motor):
    """The largest difference of the `joints` after 0.1 s, relative to the distance moved."""
    robot = mb.load(path, actuators=[motor])
    simulator = mb.Simulator(robot, tolerance=1e-9)
    simulator.step([1.0], STEP * STEPS)
    ours = dict(zip(robot.joints, simulator.positions, strict=True))
    states = Server(path.read_text(), joints, {}, {}).run(STEPS, {motor: 1.0})
    theirs = {
        name if len(positions) == 1 else f"{name}_{number}": position
        for name, (positions, _) in states.items()
        for number, position in enumerate(positions, 1)
    }
    moved = max(map(abs, theirs.values()))
    assert moved > 0.01
    error = max(abs(ours[name] - position) for name, position in theirs.items()) / moved
    print(f"relative difference {error:.1e}")
    return error


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("minor", range(4, 12))
def test_a_random_tree_moves_as_in_gazebo(minor, seed, tmp_path):
    tree = RandomSdf(100 * minor + seed, f"1.{minor}")
    (path := tmp_path / "tree.sdf").write_text(tree.text)
    joints = [name for name, kind in tree.joints.items() if kind not in ("ball", "fixed")]
    motor = next(name for name, kind in tree.joints.items() if kind == "revolute")
    assert difference(path, joints, motor) < 1e-3


def test_a_loop_that_a_detachable_joint_closes_moves_as_in_gazebo(tmp_path):
    text = (DATA / "cases" / "lever.sdf").read_text()
    lever = text[text.index("<model") : text.index('<joint name="closing"')]
    # The stub has SDF's default inertia, and is turned so that Gazebo's weld is regular.
    stub = link("stub", '<pose relative_to="rocker">0.2 0 0 0.6 0.5 0.4</pose>', inertial="")
    pin = joint("pin", "coupler", "stub").replace("<xyz>", '<xyz expressed_in="__model__">')
    (path := tmp_path / "lever.sdf").write_text(
        world(PHYSICS, lever, stub, pin, weld("rocker", "stub"), "</model>")
    )
    assert difference(path, ["drive", "knee", "pivot", "pin"], "drive") < 1e-3


@pytest.mark.parametrize("merge", ["false", "true"])
def test_an_included_tool_moves_as_in_gazebo(merge, tmp_path):
    flange = '<frame name="flange" attached_to="body"><pose>0.1 0 0.2 1 0.3 0</pose></frame>'
    flap = arm("hinge", "body", "<pose>0.3 0 0 0 0.4 1</pose>")
    body = link("body", "<pose>0 0.1 0 0 0 0.5</pose>")
    tool = f'<model name="tool"><pose>5 5 5 1 1 1</pose>{body}{flange}{flap}</model>'
    (tmp_path / "tool.sdf").write_text(sdf(tool, version="1.7"))
    include = (
        f'<include merge="{merge}"><uri>{tmp_path}/tool.sdf</uri><name>hand</name>'
        '<placement_frame>flange</placement_frame><pose relative_to="a_link">1 0 0 0 0.7 0</pose>'
        "</include>"
    )
    scope = "" if merge == "true" else "hand::"
    wrist = joint("wrist", "a_link", f"{scope}body", f'<pose relative_to="{scope}flange"/>')
    (path := tmp_path / "arm.sdf").write_text(world(PHYSICS, model(arm("a"), include, wrist)))
    assert difference(path, ["a", "wrist"], "a") < 1e-3
