"""SDF files that are broken, too large, or have what bears on the efforts and is not modelled."""

import time

import pytest

import mb_dynamics as mb
from mb_dynamics.description import limits
from support.sdf_snippets import BOB, arm, joint, link, model, plugin, sdf, weld, world

AUTO = '<inertial auto="true"/>'
IN_MODEL = "<use_parent_model_frame>1</use_parent_model_frame>"
GEAR = "<gearbox_reference_body>base</gearbox_reference_body>"


def with_link(inside="", inertial=BOB):
    return sdf(model(link("b", inside, inertial), joint("a", "base", "b")))


def with_joint(inside="", **options):
    return sdf(model(link("b"), joint("a", "base", "b", inside, **options)))


def beside(*parts):
    return sdf(model(arm("a"), *parts))


def solid(geometry):
    return with_link(f"<collision><geometry>{geometry}</geometry></collision>", AUTO)


#: By the element that the message must name.
NOT_MODELLED = {
    "<gravity>: ignored: gravity acts": with_link("<gravity>false</gravity>"),
    "<kinematic>": with_link("<kinematic>1</kinematic>"),
    "<velocity_decay>": with_link("<velocity_decay><angular>0.1</angular></velocity_decay>"),
    "<fluid_added_mass>": with_link(
        inertial=BOB.replace("<mass>", "<fluid_added_mass><xx>1</xx></fluid_added_mass><mass>")
    ),
    "<mass>: ignored: unknown": with_link("<mass>3</mass>"),
    "<mass>: ignored: it is given twice": with_link(
        inertial=BOB.replace("<mass>", "<mass>3</mass><mass>")
    ),
    "<inertail>": with_link(inertial=BOB.replace("inertial", "inertail")),
    "<visual> <inertial>": with_link(inertial=f"<visual>{BOB}</visual>"),
    "<origin>": with_link('<origin xyz="1 0 0"/>'),
    "<pose>: it has 5 numbers": with_link("<pose>0 0 1 0 0</pose>"),
    "<pose>: an angle exceeds": with_link("<pose>0 0 1 0 90 0</pose>"),
    "<dampign>": with_joint(axis="<dynamics><dampign>1</dampign></dynamics>"),
    "<max_force>": with_joint("<physics><ode><max_force>2</max_force></ode></physics>"),
    "a ball joint has no": with_joint(
        kind="ball", axis="<dynamics><damping>1</damping></dynamics>"
    ),
    "a gearbox has no": beside(
        arm("b", xyz="0 0 1"),
        joint(
            "g", "a_link", "b_link", GEAR, "gearbox", "<dynamics><damping>1</damping></dynamics>"
        ),
    ),
    "LiftDrag": beside(plugin("lift-drag", "LiftDrag", "")),
    "Buoyancy": world(plugin("buoyancy", "Buoyancy", ""), model(arm("a"))),
    "ApplyLinkWrench": world(
        plugin("apply-link-wrench", "ApplyLinkWrench", "<persistent/>"), model(arm("a"))
    ),
    "seems to join": beside(plugin("tie", "Tie", "<parent>base</parent><child>a_link</child>")),
    "<drake:linear_bushing_rpy>": beside(
        "<drake:linear_bushing_rpy><k>1</k></drake:linear_bushing_rpy>"
    ),
    "<tie>": beside('<tie a="base" b="a_link"/>'),
    "<physics> <gravity>": world("<physics><gravity>0 0 1</gravity></physics>", model(arm("a"))),
    "saved state tilts": world(
        model(arm("a")), '<state><model name="sample"><pose>0 0 0 3 0 0</pose></model></state>'
    ),
    "<use_parent_model_frame>: ignored: it is given twice": sdf(
        model(arm("a", axis=IN_MODEL + IN_MODEL.replace("1", "0"))), version="1.6"
    ),
    "<gravty>": world("<gravty>0 0 1</gravty>", model(arm("a"))),
    "write <gravity> directly under <world>": sdf("<gravity>0 0 1</gravity>", model(arm("a"))),
    "<gazebo>": beside('<gazebo reference="a"><springStiffness>3</springStiffness></gazebo>'),
    "<experimental:params>": beside(
        '<experimental:params><pose element_id="a">1 0 0 0 0 0</pose></experimental:params>'
    ),
    "ignores the attribute 'frame'": with_link('<pose frame="base">1 0 0 0 0 0</pose>'),
    "ignores <use_parent_model_frame>": with_joint("<pose>0 0 0 1 0 0</pose>", axis=IN_MODEL),
    "<mb_dynamics>": beside('<model name="inner"><mb_dynamics/></model>'),
}


@pytest.mark.parametrize("named", NOT_MODELLED)
def test_what_is_not_modelled_is_refused_by_name_until_it_is_trusted(named):
    with pytest.raises(mb.DescriptionError, match=rf"^the XML text:\d: .*{named}.*--trust"):
        mb.Feedforward(mb.load(NOT_MODELLED[named]))
    mb.load(NOT_MODELLED[named], trust=["ignored", "angles"]).refuse_likely_mistakes()


@pytest.mark.parametrize(
    "text",
    [
        with_link("<gravity>1</gravity><gravity>1</gravity><kinematic>0</kinematic>"),
        with_link("<velocity_decay><linear>0.0</linear></velocity_decay><velocity_decay/>"),
        with_link("<visual><pose>0 0 0 90 0</pose></visual><sensor/><my:note>1</my:note>"),
        with_joint("<physics><ode><max_force>0</max_force><cfm>0.1</cfm></ode></physics>"),
        beside().replace("</inertial>", "</inertial><gravity>0</gravity>", 1),
        world("<gravity>0 0 0</gravity>", model(arm("a", inside="<gravity>0</gravity>"))),
        world(plugin("apply-link-wrench", "ApplyLinkWrench", ""), model(arm("a"))),
        with_joint('<pose frame="">0 0 0 0 1 0</pose>', axis=IN_MODEL),
        sdf(model(arm("a", axis=IN_MODEL * 2)), version="1.6"),
        beside().replace("<inertial>", "> <inertial>").replace("<xyz>", "> <xyz>"),
        beside(plugin("x", "Y", "<gz::system_priority>1</gz::system_priority>")),
    ],
)
def test_what_has_no_effect_passes_in_silence(text):
    assert mb.load(text).warnings == []


DOUBTFUL = {
    "is 1 m from this frame": beside(
        '<frame name="f"><pose>1 0 0 0 0 0</pose></frame>', arm("b", "f")
    ),
    "Gazebo uses its link's": beside(
        link("c"),
        '<frame name="f" attached_to="c"><pose>1 0 0 0 0 0</pose></frame>',
        joint("b", "base", "f"),
    ),
    "a model that the file lacks": beside(weld("a_link", "body", "box")),
    "unknown joint 'b'": beside(plugin("x", "JointController", "<joint_name>b</joint_name>")),
    "a ball joint has no limits": with_joint(kind="ball", axis="<limit><lower>-1</lower></limit>"),
    "unknown element 'colour'": with_link("<colour>red</colour>"),
}


@pytest.mark.parametrize("message", DOUBTFUL)
def test_what_is_doubtful_is_warned_of(message):
    robot = mb.load(DOUBTFUL[message])
    robot.refuse_likely_mistakes()
    assert [message in warning for warning in robot.warnings] == [True]


BROKEN = {
    "needs a version": beside().replace(' version="1.11"', ""),
    "no model has a joint that can move": beside("<static>true</static>"),
    "must be true or false": beside("<static>yes</static>"),
    "<world> is given twice": world(model(arm("a")), "</world><world>"),
    "<parent>: unknown link or frame 'bsae'": beside(arm("b", "bsae")),
    "another link has this name": beside(link("base")),
    "both ends are on": beside(joint("b", "a", "a_link")),
    "relative to itself": with_link('<pose relative_to="a"/>'),
    "attached to itself": beside(
        '<frame name="f" attached_to="g"/><frame name="g" attached_to="f"/>'
    ),
    "placement_frame depends on": beside(
        '<model name="m" placement_frame="c"><link name="b"/>'
        '<link name="c"><pose relative_to="base"/></link></model>'
    ),
    "unknown attribute 'relativeto'": with_link('<pose relativeto="base"/>'),
    "unknown rotation_format": with_link('<pose rotation_format="q">0 0 0 0 0 0</pose>'),
    "quaternion is zero": with_link('<pose rotation_format="quat_xyzw">0 0 0 0 0 0 0</pose>'),
    "must be 6 numbers": with_link("<pose>0 0 1,5 0 0 0</pose>"),
    "remove relative_to": with_link(inertial=BOB.replace("<pose>", '<pose relative_to="base">')),
    '<mass>: "" must be a number': with_link(inertial='<inertial><mass value="3"/></inertial>'),
    "unknown attribute 'ixx'": with_link(inertial='<inertial><inertia ixx="3"/></inertial>'),
    "<inertial>: value=.-2.0. must not be negative": with_link(inertial=BOB.replace(">2<", ">-2<")),
    "no <collision> of the link has a mass": with_link(inertial=AUTO),
    "cannot find 'gone.stl'": solid("<mesh><uri>gone.stl</uri></mesh>"),
    "unknown solid for an automatic inertia 'plane'": solid("<plane/>"),
    "sizes must be positive": solid("<sphere><radius>0</radius></sphere>"),
    "unknown joint type 'hinge'": with_joint(kind="hinge"),
    "is SDF, not URDF": with_joint('<origin xyz="1 0 0"/>'),
    "the axis is zero": with_joint(xyz="0 0 0"),
    "are parallel": with_joint(kind="universal", xyz="0 0 1"),
    "<thread_pitch> is 0": with_joint("<thread_pitch>0</thread_pitch>", kind="screw"),
    "<mimic>: unknown joint 'c'": beside(arm("b", axis='<mimic joint="c"/>')),
    "has no <axis2>": beside(arm("b", axis='<mimic joint="a" axis="axis2"/>')),
    "no hinge joins 'b_link'": beside(arm("b"), joint("g", "a_link", "b_link", GEAR, "gearbox")),
    "XML text can include no file": beside("<include><uri>tool.sdf</uri></include>"),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_refused_with_its_line(message):
    with pytest.raises(mb.DescriptionError, match=rf"^the XML text:\d: .*{message}"):
        mb.load(BROKEN[message])


def including(name, count=1):
    return "".join(
        f"<include><uri>{name}.sdf</uri><name>m{n}</name></include>" for n in range(count)
    )


def part(inside):
    return sdf(f'<model name="part">{inside}</model>')


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"0": part(f"\n\n{link('b', '<pose>1</pose>')}")}, r"/0\.sdf:4: .*<pose>: .1. must be 6"),
        ({"0": part(including(1)), "1": part(including(0))}, r"/0\.sdf includes itself"),
        ({"0": '<robot name="r"/>'}, "only SDF can be included"),
        ({"0": world(model())}, "must hold one <model>"),
        ({"0": part("<!ENTITY")}, "declares XML entities"),
        ({str(n): part(including(n + 1)) for n in range(70)}, "limit of 64 levels"),
        (
            {"0": part(including(1, 9)), "1": part(f"<!--{' ' * 2**21}-->")},
            "includes exceed the limit of 16777216 bytes",
        ),
        (
            {str(n): part(including(n + 1, 9)) for n in range(9)} | {"9": part("")},
            "more includes than 5000",
        ),
        (
            {"0": part(including(1, 99)), "1": part("<frame/>" * 20_000)},
            "includes exceed the limit of 200000 elements",
        ),
    ],
)
def test_includes_are_checked_and_bounded(files, message, tmp_path):
    for name, text in (files | {"top": beside(including(0))}).items():
        (tmp_path / f"{name}.sdf").write_text(text)
    start = time.process_time()
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(tmp_path / "top.sdf")
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("limit", "what", "text"),
    [
        ("MAX_LINKS", "links", beside(*map(link, "bcd"))),
        ("MAX_MOVING_JOINTS", "moving joints", beside(*map(arm, "bcd"))),
        ("MAX_LOOPS", "loops", beside(*(joint(name, "base", "a_link") for name in "bcde"))),
    ],
)
def test_the_limits_on_size_hold(limit, what, text, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(mb.DescriptionError, match=f"more {what} than the limit of 3"):
        mb.load(text)
