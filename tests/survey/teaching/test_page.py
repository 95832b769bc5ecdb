"""The real command, driven through its page in headless Chromium."""

import io
import json
import shutil
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.survey_page import answered, drag, open_page, served

LOOK = json.dumps({"do": "look"})


@pytest.fixture(scope="module")
def images(roads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    shutil.copy(roads / "images/001.png", folder / "1 <img src=x onerror=alert(1)>.png")
    shutil.copy(roads / "images/002.png", folder / "2.png")
    return folder


def crack(roads):
    """The top 50 rows of a crack in the first image, as points along its middle."""
    y, x = np.nonzero(np.asarray(Image.open(roads / "labels/001.png")) == 2)
    return [(np.median(x[y == row]) + 0.5, row + 0.5) for row in range(y.min(), y.min() + 50, 3)]


def red_pixels(page):
    page.mouse.move(0, 0)
    shot = Image.open(io.BytesIO(page.locator("#view").screenshot())).convert("RGB")
    pixels = np.asarray(shot).astype(int)
    return (pixels[..., 0] - pixels[..., 1] > 60).sum()


def saved_labels(tmp_path):
    (file,) = (tmp_path / "model.labels").glob("1*.png")
    return np.asarray(Image.open(file))


def test_teaching_from_nothing(browser, images, roads, tmp_path):
    with served(images, tmp_path / "model") as (url, server), open_page(browser, url) as page:
        expect(page.locator("h1")).to_have_text("1 <img src=x onerror=alert(1)>")
        expect(page.locator("#hint")).to_contain_text("knows nothing yet")
        assert red_pixels(page) == 0

        state, _ = answered(page, lambda: drag(page, crack(roads)))
        truth = np.asarray(Image.open(roads / "labels/001.png")) == 2
        painted = saved_labels(tmp_path) == 2
        assert truth[painted].mean() > 0.6
        assert ((state["prediction"] == 2) & truth & ~painted).sum() > painted.sum()
        shown = red_pixels(page)
        assert shown > 1000

        answered(page, lambda: page.keyboard.press("Control+z"))
        assert red_pixels(page) == 0
        answered(page, lambda: page.keyboard.press("Control+Shift+z"))
        assert red_pixels(page) == shown
        page.keyboard.press("h")
        assert red_pixels(page) == 0

        server.kill()
        server.wait()
        drag(page, [(10, 10)])
        expect(page.locator("#status")).to_contain_text("Not saved: the server has stopped")

    with served(images, tmp_path / "model") as (url, _), open_page(browser, url) as page:
        assert red_pixels(page) == shown
        answered(page, lambda: page.keyboard.press("Enter"))
        expect(page.locator("#position")).to_have_text("image 2 of 2")
        assert 255 not in saved_labels(tmp_path)


def test_clicking_segments_while_zoomed_and_moved(browser, images, tmp_path):
    with served(images, tmp_path / "model") as (url, _), open_page(browser, url) as page:
        for key in "s", "1", "[":
            page.keyboard.press(key)
        expect(page.locator("#sizeName")).to_have_text("Size: fine")
        drag(page, [(100.5, 200.5)], press=False)
        page.mouse.wheel(0, -600)  # Zooming keeps that pixel under the pointer, and so does moving.
        page.mouse.down(button="right")
        page.mouse.move(700, 300)
        page.mouse.up(button="right")
        answered(page, lambda: page.mouse.click(700, 300))
        fine = saved_labels(tmp_path) == 1
        page.keyboard.press("]")
        answered(page, lambda: page.mouse.click(700, 300))
        assert fine[200, 100]
        assert 4 <= fine.sum() < (saved_labels(tmp_path) == 1).sum() < 400
        page.keyboard.press("e")
        answered(page, lambda: page.mouse.click(700, 300))
        assert (saved_labels(tmp_path) == 255).all()


def test_a_correction_shows_within_300_ms(browser, images, model, tmp_path):
    """The best of several, since other tests share the machine."""
    with served(images, shutil.copy(model, tmp_path)) as (url, _), open_page(browser, url) as page:
        times = (answered(page, lambda x=x: drag(page, [(x, 9)]))[1] for x in range(9, 400, 9))
        assert any(seconds < 0.3 for seconds in times)


def ask(url, method, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse().status


def test_only_its_own_page_is_answered(images, tmp_path):
    with served(images, tmp_path / "model") as (url, _):
        address = urlsplit(url)
        secret, accept = address.path, json.dumps({"do": "accept"})
        assert address.hostname == "127.0.0.1"
        assert ask(url, "POST", f"{secret}act", LOOK) == ask(url, "GET", secret) == 200
        assert ask(url, "POST", "/act", accept) == ask(url, "POST", "/guess/act", accept) == 403
        assert ask(url, "POST", f"{secret}act", accept, Origin="http://127.0.0.1:1") == 403
        assert ask(url, "POST", f"{secret}act", accept, Host="other.invalid") == 403
        for path in "/", f"{secret}../server.py", f"{secret}{images}/2.png", f"{secret}act":
            assert ask(url, "GET", path) == 404
        for body in "{", '{"do": "brush", "value": 7}', '{"do": "look", "place": [-1, 0]}':
            assert ask(url, "POST", f"{secret}act", body) == 400
        for place in [2, 0], [0, 1]:
            assert (
                ask(url, "POST", f"{secret}act", json.dumps({"do": "accept", "place": place}))
                == 409
            )
        assert not list(tmp_path.iterdir())
