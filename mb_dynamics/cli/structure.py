"""How a mechanism is put together, for `check` to show."""

from collections.abc import Iterator

from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.model.mechanism import Joint, Mechanism

_DEEPEST_INDENT = 60


def limbs(mechanism: Mechanism) -> dict[str, list[str]]:
    """The joints of each limb, cut ones too, by the limb's name."""
    topology = Topology(mechanism)
    return {name: [topology.pairs[i].name for i in own] for name, own in topology.limbs.items()}


def tree_lines(mechanism: Mechanism) -> Iterator[str]:
    """One line for each link, with the joint that carries it, and one for each cut joint."""
    below: dict[str, list[Joint | str]] = {link: [] for link in mechanism.links}
    for joint in mechanism.joints:
        below[joint.parent].append(joint)
    for loop in mechanism.loops:
        cut = f"(cut) {loop.name}, {loop.kind.value}, closes on {loop.successor.link}"
        below[loop.predecessor.link].append(cut)

    def branches(link: str, indent: str) -> list[tuple[Joint | str, str, bool]]:
        return [(item, indent, not place) for place, item in enumerate(reversed(below[link]))]

    yield mechanism.root
    waiting = branches(mechanism.root, "")
    while waiting:
        item, indent, is_last = waiting.pop()
        text = item if isinstance(item, str) else _described(item, mechanism)
        yield f"{indent}{'`- ' if is_last else '|- '}{text}"
        if not isinstance(item, str):
            deeper = indent + ("   " if is_last else "|  ")
            waiting += branches(item.child, deeper[:_DEEPEST_INDENT])


def _described(joint: Joint, mechanism: Mechanism) -> str:
    is_driven = any(actuator.joint == joint.name for actuator in mechanism.actuators)
    is_task = mechanism.task is not None and mechanism.task.link == joint.child
    link = joint.child + " [task]" * is_task
    return f"{link}: {joint.name}, {joint.kind.value}" + ", driven" * is_driven
