"""How the mechanism is put together."""

from mb_dynamics.core.errors import listing
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.report.graph import LETTERS, graph, kind_of
from mb_dynamics.report.markup import note, quantity, table, tag
from mb_dynamics.report.section import Section
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.robot import Robot


def structure(robot: Robot) -> Section:
    mechanism, freedoms = robot.mechanism, robot.freedoms
    topology = Topology(mechanism)
    limbs = {name: [topology.pairs[i].name for i in own] for name, own in topology.limbs.items()}
    kinds = {kind_of(mechanism, pair) for pair in topology.pairs}
    letters = ", ".join(f"{letter} {kind}" for kind, letter in LETTERS.items() if kind in kinds)
    contents = [
        note(
            f"Boxes are rigid bodies and circles are joints: {letters}. A filled joint is driven, "
            "and a dashed one is cut to close a loop. Each limb has its own colour."
        ),
        tag("div", "scroll", graph(mechanism, topology)),
    ]
    facts = [["mobility", f"{robot.mobility}"]]
    for name, motions in (("idle", freedoms.idle), ("uncontrolled", freedoms.uncontrolled)):
        joints = f", in {listing(joints_in(freedoms.configuration, motions))}" * bool(motions.size)
        facts.append([f"{name} freedoms", f"{motions.shape[1]}{joints}"])
    facts += [
        ["redundant constraints", f"{freedoms.redundant_constraints}"],
        ["moving mass", quantity(robot.system.tree.mass[:-1].sum(), "kg")],
        ["actuators", listing(robot.actuators)],
        *([f"limb of {name}", listing(joints)] for name, joints in limbs.items()),
        *(["coupled joints", listing(coupling.weights)] for coupling in mechanism.couplings),
    ]
    contents.append(table("Freedoms and limbs", [], facts, "prose"))
    if mechanism.loops:
        rows = []
        for loop in mechanism.loops:
            down, up = mechanism.joints_around(loop)
            around = [j.name for j in (*down[::-1], *up) if j.name in mechanism.joint_index]
            rows.append([loop.name, loop.kind.value, listing(around)])
        contents.append(table("Loops", ["cut joint", "type", "other joints"], rows, "prose"))
    return Section(contents)
