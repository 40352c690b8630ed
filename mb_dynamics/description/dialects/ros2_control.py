"""Reads the mimic joints that only <ros2_control> declares, as it did before Jazzy."""

from mb_dynamics.description.document import Document, children
from mb_dynamics.description.writing import add


def add_mimics(document: Document) -> None:
    """Give a joint with the parameter `mimic` a <mimic>, unless it has one."""
    joints = document.named("joint")
    for control in document.root.iterfind("{*}ros2_control/{*}joint"):
        given = {p.get("name"): (p.text or "").strip() for p in children(control, "param")}
        joint = joints.get(control.get("name", ""))
        if given.get("mimic") and joint is not None and not children(joint, "mimic"):
            numbers = {name: given[name] for name in ("multiplier", "offset") if name in given}
            add(joint, "mimic", control, joint=given["mimic"], **numbers)
