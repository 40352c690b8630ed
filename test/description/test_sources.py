"""Encodings, packages, xacro and limits on size."""

import pytest

import mb_dynamics as mb
from mb_dynamics.description import limits
from support.snippets import arm, urdf

XACRO = '<robot xmlns:xacro="http://ros.org/wiki/xacro" name="r">{}</robot>'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_editor_may_change_the_encoding(tmp_path, encoding):
    text = '\n<?xml version="1.0" encoding="UTF-8"?>\n' + urdf(arm("épaule"))
    (tmp_path / "r.urdf").write_text(text, encoding=encoding)
    assert mb.load(tmp_path / "r.urdf").joints == ["épaule"]


@pytest.mark.parametrize("prefix", ["$(find parts)", "package://parts"])
@pytest.mark.parametrize("place", ["src/parts/urdf", "install/share/parts/urdf", "src/robot"])
def test_a_package_is_found_without_ros(tmp_path, monkeypatch, prefix, place):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    main = tmp_path / "src" / "robot" / "r.xacro"
    main.parent.mkdir(parents=True)
    include = f'<link name="base"/><xacro:include filename="{prefix}/urdf/arm.xacro"/>'
    main.write_text(XACRO.format(include))
    with pytest.raises(mb.DescriptionError, match=r"cannot find package://parts/urdf/arm\.xacro"):
        mb.load(main)
    (tmp_path / place).mkdir(parents=True, exist_ok=True)
    (tmp_path / place / "arm.xacro").write_text(XACRO.format(arm("$(arg name)")))
    robot = mb.load(main, arguments={"name": "elbow"})
    assert robot.joints == ["elbow"]
    assert len(robot.warnings) == (place == "src/robot")


@pytest.fixture
def load_xacro(tmp_path):
    def load(body, encoding="utf-8", **included):
        for name, text in {"r": body, **included}.items():
            (tmp_path / f"{name}.xacro").write_text(XACRO.format(text), encoding=encoding)
        return mb.load(tmp_path / "r.xacro")

    return load


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_xacro_takes_what_plain_files_may_have(load_xacro, encoding):
    optional = '<xacro:include filename="absent.xacro" optional="true"/>'
    main = f'<link name="base"><drake:x/></link>{optional}<xacro:include filename="part.xacro"/>'
    assert load_xacro(main, encoding, part=arm("épaule")).joints == ["épaule"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("${1} 0", 'part.xacro:4: <joint name="a"> <origin>: xyz="1 0" must be 3 numbers'),
        ("${length}", "part.xacro:4: xacro failed: name 'length' is not defined"),
    ],
)
def test_an_error_in_a_macro_names_its_file_and_line(load_xacro, value, message):
    part = f'\n<xacro:macro name="arm">\n{arm("a", xyz=value)}</xacro:macro>'
    with pytest.raises(mb.DescriptionError, match=message):
        load_xacro(
            '<link name="base"/><xacro:include filename="part.xacro"/><xacro:arm/>', part=part
        )


def test_a_macro_may_call_itself_for_each_link_of_a_long_chain(load_xacro):
    step = '<xacro:if value="${n}"><xacro:down n="${n - 1}"/></xacro:if>'
    macro = f'<xacro:macro name="down" params="n">{step}</xacro:macro><xacro:down n="1000"/>'
    assert load_xacro(f'<link name="base"/>{arm("a")}{macro}').joints == ["a"]


RUNAWAY = {
    "r.xacro:1: .* call itself without end": (
        '<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>'
    ),
    "more memory than its limit": "<link name=\"${'a' * 2**31}\"/>",
    "longer than its limit of 1 s": '<link name="${9**9**9}"/>',
    "larger than the limit of 16 MiB": '<xacro:include filename="/dev/zero"/>',
}


@pytest.mark.parametrize("message", RUNAWAY)
def test_xacro_is_bounded(load_xacro, monkeypatch, message):
    if "1 s" in message:
        monkeypatch.setattr(limits, "MAX_XACRO_SECONDS", 1)
        monkeypatch.setattr("mb_dynamics.description.expansion._TIMEOUT_FACTOR", 300)
    with pytest.raises(mb.DescriptionError, match=message):
        load_xacro(RUNAWAY[message])


def test_an_entity_reads_no_file(tmp_path):
    (tmp_path / "part.xml").write_text(arm("leaked"))
    doctype = f'<!DOCTYPE robot [<!ENTITY part SYSTEM "{tmp_path / "part.xml"}">]>'
    with pytest.raises(mb.DescriptionError, match="declares XML entities"):
        mb.load(doctype + urdf(arm("a"), "&part;"))


BALL = '<{0} name="{1}" type="spherical"><predecessor link="base"/><successor link="a_link"/></{0}>'
TOO_LARGE = {
    "limit of 16 MiB": lambda: urdf(" " * 2**24),
    "limit of 200000 elements": lambda: urdf("<a/>" * 200_000),
    "nest deeper than the limit": lambda: urdf("<a>" * 70, "</a>" * 70),
    "more links than": lambda: urdf(*(f'<link name="{n}"/>' for n in range(5000))),
    "more moving joints than": lambda: urdf(*(arm(f"j{n}") for n in range(1001))),
    "more loops than": lambda: urdf(
        arm("a"), *(BALL.format("loop" if n % 2 else "constraint", n) for n in range(251))
    ),
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_a_description_past_a_limit_is_refused(message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(TOO_LARGE[message]())


def test_an_endless_file_is_refused():
    with pytest.raises(mb.DescriptionError, match="limit of 16 MiB"):
        mb.load("/dev/zero")
