"""The time from the end of a stroke to its retrained result on the screen, in headless Chromium.

python -m benchmarks.survey_page
"""

import base64
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import bgdask
from benchmarks.survey_speed import tiled_road
from bgdask.demo.road import save_roads

# Resolves two frames after the status line gives an answer, when the canvas has been drawn.
_WATCH = """() => { window.answered = new Promise((resolve) => {
  let start;
  const status = document.getElementById("status");
  for (const name of ["pointerup", "keydown"]) {
    addEventListener(name, (event) => (start = event.timeStamp), { once: true, capture: true });
  }
  new MutationObserver(() => /saved/i.test(status.textContent) && requestAnimationFrame(() =>
    requestAnimationFrame(() => resolve((performance.now() - start) / 1000))
  )).observe(status, { childList: true });
})}"""


@contextmanager
def served(images, model):
    """The address and the process of `bgdask survey teach`."""
    command = [sys.executable, "-m", "bgdask", "survey", "teach", images, "--model", model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1], server
        finally:
            server.kill()


@contextmanager
def open_page(browser, url):
    with closing(browser.new_page(viewport={"width": 1280, "height": 800})) as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        page.get_by_text("Everything is saved").wait_for()
        yield page
        assert not errors


def drag(page, points, press=True, size=(480, 320)):
    """Move the mouse through points of a picture that is fitted to the window."""
    box = page.locator("#view").bounding_box()
    view = np.array([box["width"], box["height"]]).round()
    zoom = 0.97 * min(view / size)
    screen = (box["x"], box["y"]) + view / 2 + zoom * (np.array(points) - np.divide(size, 2))
    page.mouse.move(*screen[0])
    if press:
        page.mouse.down()
        for point in screen[1:]:
            page.mouse.move(*point)
        page.mouse.up()


def answered(page, gesture):
    """The server's answer to `gesture`, and the seconds until it was shown."""
    page.evaluate(_WATCH)
    with page.expect_response("**/act") as response:
        gesture()
    seconds, state = page.evaluate("window.answered"), response.value.json()
    plane = np.frombuffer(base64.b64decode(state["prediction"]), np.uint8)
    return {**state, "prediction": plane.reshape(state["height"], state["width"])}, seconds


def main():
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        save_roads(folder, 24)
        bgdask.survey_learn(folder / "images", folder / "labels", folder / "model")
        for size, part in ((480, 320), (480, 320)), ((4000, 3000), (571, 600)):
            image = folder / f"{size[0]}.jpg"
            Image.fromarray(tiled_road(*size)[0]).save(image, quality=92)
            started = time.perf_counter()
            with served(image, folder / "model") as (url, _), open_page(browser, url) as page:
                opening = time.perf_counter() - started
                strokes = [[(x, 50), (x + 5, 90)] for x in range(20, 420, 20)]
                times = [answered(page, partial(drag, page, s, size=part))[1] for s in strokes]
            print(
                f"{size[0]}x{size[1]}: opens in {opening:.1f} s; a correction shows in"
                f" {1000 * np.median(times):.0f} ms (median), {1000 * max(times):.0f} ms (worst)"
            )


if __name__ == "__main__":
    main()
