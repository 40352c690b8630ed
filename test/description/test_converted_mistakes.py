"""A converted description gives no efforts that its original refuses."""

import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.snippets import ROD, arm, body, mjcf, urdf

FLOATING = (
    '<link name="world"/><joint name="free" type="floating">'
    '<parent link="world"/><child link="base"/></joint>'
)
SDF = """<sdf version="1.9"><model name="m"><link name="base"/><link name="arm">{}</link>{}
<joint name="a" type="revolute"><parent>base</parent><child>arm</child>
<axis><xyz>0 1 0</xyz></axis></joint></model></sdf>"""
FIXED = '<joint name="hold" type="fixed"><parent>world</parent><child>base</child></joint>'
CASES = {
    "MJCF base": mjcf(f"<body><freejoint/>{ROD}{body('a')}</body>"),
    "MJCF ignored": mjcf(body("a", joint='stiffness="1 2"')),
    "SDF base": SDF.format("", ""),
    "SDF ignored": SDF.format("<velocity_decay><linear>1</linear></velocity_decay>", FIXED),
    "URDF base": urdf(arm("a"), FLOATING),
    "URDF ignored": urdf(arm("a"), "<mujoco><equality><tendon/></equality></mujoco>"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_conversion_is_refused_like_its_original(case):
    robot, subject = mb.load(CASES[case]), case.split()[1]
    for text in (robot.urdf, standalone_urdf(robot.urdf, robot.mechanism)):
        again = mb.load(mb.load(text).urdf)
        [finding] = again.mechanism.likely_mistakes
        assert finding.endswith(robot.mechanism.likely_mistakes[0])
        with pytest.raises(mb.DescriptionError, match=f"<unresolved>.*--trust {subject}"):
            mb.Feedforward(again)
        mb.load(text, trust=[subject]).refuse_likely_mistakes()
    assert "unresolved" not in mb.load(CASES[case], trust=[subject]).urdf
