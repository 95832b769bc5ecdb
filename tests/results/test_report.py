import shlex
import shutil

import pytest
from playwright.sync_api import expect

import bgdask
from benchmarks.week import repeat
from bgdask.demo.street import Mover, Street
from tests.results.scenes import cross, empty, film, found, named, process
from tests.stores import call


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a store's report offline. Any error, dialog or request fails the test."""
    faults = []

    def visit(store, width=1280, **options):
        url = bgdask.report(store, tmp_path / "report.html").path.as_uri()
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        for kind in "pageerror", "dialog", "console":
            page.on(kind, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url == url or faults.append(request))
        page.goto(url)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert faults == []


def corners(page, surface, x0, y0, x1, y1):
    box = page.locator(surface).bounding_box()
    return [
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in ((x0, y0), (x1, y1))
    ]


def drag(page, surface, *shares):
    start, end = corners(page, surface, *shares)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def exported(page, folder):
    """The first rows of the clips that the page's command writes."""
    program, *words = shlex.split(page.locator("code").text_content())
    assert program == "bgdask"
    assert call(*words, "--out", folder).returncode == 0
    return sorted(int(path.stem[-6:]) for path in folder.iterdir())


def test_every_picture_loads(visit, gate):
    page = visit(gate)
    expect(page.locator(".event")).to_have_count(5)
    widths = page.eval_on_selector_all("img", "images => images.map(i => i.naturalWidth)")
    assert widths == [160, 80, *[224] * 5]
    expect(page.locator(".event").nth(2)).to_contain_text("2024-01-31 11:59:58")


def test_a_dragged_region_filters_as_its_command_does(visit, gate, tmp_path):
    page = visit(gate)
    drag(page, ".plate", 0.01, 0.6, 0.99, 0.9)
    expect(page.locator(".count")).to_have_text("2 of 5 events")
    assert exported(page, tmp_path / "region") == [80, 245]
    drag(page, ".timeline", 0.55, 0.5, 0.95, 0.5)
    expect(page.locator(".count")).to_have_text("1 of 5 events")
    assert exported(page, tmp_path / "period") == [245]
    page.get_by_text("Clear search").click()
    expect(page.locator(".count")).to_have_text("5 events")


def test_it_works_by_keyboard_alone(visit, gate, tmp_path):
    page = visit(gate)
    for key in ["Tab", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.locator(".count")).to_have_text("0 of 5 events")
    for key in ["ArrowUp"] * 6:
        page.keyboard.press(key)
    expect(page.locator(".count")).to_have_text("3 of 5 events")
    for key in ["Shift+ArrowDown"] * 12:
        page.keyboard.press(key)
    expect(page.locator(".count")).to_have_text("5 of 5 events")
    for key in ["Escape", *["Tab"] * 7, "Enter"]:
        page.keyboard.press(key)
    assert exported(page, tmp_path / "chosen") == [180]


def test_it_fits_a_phone_and_a_finger_drags(visit, gate):
    page = visit(gate, width=360, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    touch = page.context.new_cdp_session(page)
    start, end = ([{"x": x, "y": y}] for x, y in corners(page, ".plate", 0.3, 0.6, 0.7, 0.9))
    for kind, points in ("touchStart", start), ("touchMove", end), ("touchEnd", []):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator(".count")).to_have_text("2 of 5 events")


def test_gaps_and_damage_are_marked_and_listed(visit, troubled):
    page = visit(troubled)
    expect(page.locator("#unplaced")).to_contain_text("empty.mp4")
    expect(page.locator("section .notes")).to_contain_text("no footage from 2024-01-31 12:00:10")
    top = page.eval_on_selector(
        ".timeline canvas", "c => [...c.getContext('2d').getImageData(0, 2, c.width, 1).data]"
    )
    colours = list(zip(top[::4], top[1::4], top[2::4], strict=True))
    assert colours.count((0x8C, 0x96, 0xA5)) / len(colours) == pytest.approx(60 / 90, abs=0.02)
    assert (0xDC, 0x3B, 0x35) in colours


def test_hostile_names_stay_text(visit, tmp_path):
    name = "<img src=x onerror=alert(1)>'\"$(touch x)${data}<!--<script>"
    folder = tmp_path / "<" / "script><script>alert(2)<" / "script>"
    film(folder / f"{name}.mp4", cross(empty(20), 5, 15))
    (folder / f"{name}.avi").touch()
    page = visit(process(folder, tmp_path / name))
    expect(page.locator(".file")).to_have_text(f"{name}.mp4")
    expect(page.locator("#unplaced")).to_contain_text(f"{folder / name}.avi")
    assert page.locator("script").count() == 2
    page.locator(".event").click()
    assert exported(page, tmp_path / "out") == [5]


def test_cameras_with_no_events_no_recordings_or_no_clock(visit, tmp_path):
    film(tmp_path / "footage" / "yard.mp4", empty(20, (80, 60)))
    film(tmp_path / "footage" / "gate.mp4", cross(empty(20), 2, 12))
    film(named(tmp_path / "footage", 0), cross(empty(20), 5, 15))
    store = process(tmp_path / "footage", tmp_path / "store", camera_pattern="gate|yard")
    shutil.rmtree(tmp_path / "footage")
    page = visit(store)
    expect(page.locator(".count")).to_have_text(["1 event", "1 event", "0 events"])
    expect(page.locator(".event strong")).to_have_text(["2024-01-31 12:00:00", "0:00:00"])
    expect(page.locator(".event canvas")).to_have_count(2)


def test_ten_thousand_events_are_searched_but_only_a_few_are_drawn(visit, tmp_path):
    cars = [Mover("car", 6 * n, 6 * n + 3, y=0.4 + n % 2 / 2, height=0.2) for n in range(50)]
    store = repeat(Street(64, 48, fps=2, movers=cars), 200, tmp_path)
    page = visit(store)
    expect(page.locator(".count")).to_have_text("10,000 events")
    drag(page, ".plate", 0.1, 0.6, 0.9, 0.95)
    expect(page.locator(".count")).to_have_text("5,000 of 10,000 events")
    assert len(found(store, region=page.locator("code").text_content().split()[-1])) == 5000
    page.get_by_text("Show more").click()
    expect(page.locator(".event")).to_have_count(48)
    assert (tmp_path / "report.html").stat().st_size < 20e6
