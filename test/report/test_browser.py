"""The page in a real Chromium."""

import re
import shutil
from contextlib import contextmanager
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest

from support.sweeps import long_test

playwright = pytest.importorskip("playwright.sync_api", reason="needs: pip install playwright")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [long_test, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = """</script><img src=x onerror="document.title='run'"><b>$data&amp;<!--"""
# The second frame begins once all that was asked for in the first has been drawn.
PICTURE = """async () => {
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return document.querySelector("canvas").toDataURL();
}"""


@pytest.fixture(scope="module")
def opened():
    """Opens a report, paused, and fails on any message in the console and on any request."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)

        @contextmanager
        def open_tab(page, width=1280):
            size = {"width": width, "height": 900}
            tab = browser.new_page(viewport=size, reduced_motion="reduce", offline=True)
            tab.set_default_timeout(120_000)
            messages, requests = [], []
            tab.on("console", lambda message: messages.append(message.text))
            tab.on("pageerror", lambda error: messages.append(str(error)))
            tab.on("request", lambda request: requests.append(request.url))
            tab.goto(page.path.as_uri())
            yield tab
            tab.close()
            assert messages == []
            assert requests == [page.path.as_uri()]

        yield open_tab
        browser.close()


def test_the_robot_turns_scrubs_and_plays(opened, delta_page):
    with opened(delta_page) as tab:
        first = tab.evaluate(PICTURE)
        box = tab.locator("canvas").bounding_box()
        tab.mouse.move(box["x"] + 200, box["y"] + 200)
        tab.mouse.down()
        tab.mouse.move(box["x"] + 300, box["y"] + 225)
        tab.mouse.up()
        turned = tab.evaluate(PICTURE)
        assert "view -102,26" in tab.inner_text("#angles")
        tab.click("text=Reset")
        assert tab.evaluate(PICTURE) == first

        tab.fill("#time", "0.5")
        assert len({first, turned, tab.evaluate(PICTURE)}) == 3
        assert tab.inner_text("#now") == "0.250 s"
        assert tab.locator(".legend output").first.inner_text().startswith("0.15")

        frame = tab.locator("#motors .frame").first
        frame.click(position={"x": 0.8 * frame.bounding_box()["width"], "y": 50}, force=True)
        scrubbed = tab.inner_text("#now")
        assert float(scrubbed.split()[0]) == pytest.approx(0.4, abs=0.005)
        tab.click("#play")
        playwright.expect(tab.locator("#now")).not_to_have_text(scrubbed, timeout=120_000)


def test_the_viewer_puts_the_platform_where_the_motion_says(opened, delta_page):
    with opened(delta_page) as tab:
        # Each body's origin in the root's frame, which is the scene's but for a shift.
        origins = """time => {
            const poses = viewer.posesAt(time);
            return Object.values(poses).map(p => [3, 7, 11].map(k => p[k] - scene.root[k]));
        }"""
        travel = np.array(tab.evaluate(origins, 0.25)) - tab.evaluate(origins, 0)
        assert np.abs(travel - [0.305, 0, 0]).max(axis=1).min() < 1e-6


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_screen_and_every_axis_has_a_unit(opened, delta_page, width):
    with opened(delta_page, width) as tab:
        tab.evaluate(PICTURE)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        labels = tab.locator("figure .axis").all_text_contents()
        assert len(labels) == 2 * tab.locator("figure").count() > 30
        assert all(re.fullmatch(r".+ \(.+\)", label) for label in labels)
        assert tab.locator(".cells").count() > 30


def test_a_speed_limit_alone_is_upright_and_rounding_reads_as_zero(opened, report, geared_arm, csv):
    motion = csv(t=[0, 1], hinge=[1e-15, 0.1], hinge_vel=5, hinge_acc=-16)
    with opened(report(geared_arm, motion)) as tab:
        assert tab.locator(".legend output").first.inner_text() == "0"
        lines = tab.locator("figure", has_text="Effort against speed").locator(".limit")
        boxes = lines.evaluate_all("all => all.map(e => [e.getBBox().width, e.getBBox().height])")
        assert boxes == [[0, 190], [0, 190]]


def test_names_stay_text(opened, report, geared_arm, tmp_path):
    text = geared_arm.read_text()
    for name in ("arm", "hinge"):
        text = text.replace(f'"{name}"', quoteattr(name + MARKUP))
    (robot := tmp_path / "markup.urdf").write_text(text)
    with opened(report(robot)) as tab:
        assert tab.title() == f"arm{MARKUP}: mb_dynamics report"
        assert tab.text_content("h1") == "arm" + MARKUP
        for place in (
            "#motors tbody th",
            "#motors .legend span",
            "#workspace .axis",
            ".joint title",
        ):
            assert tab.locator(place).first.text_content().startswith("hinge" + MARKUP)
        assert tab.locator("img").count() == 0
        assert tab.locator("script").count() == 2
