"""Frame times of the graph page in headless Chromium, which paints without a graphics card.

python -m benchmarks.graph VAULT
"""

import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from okfkit.reports.graph import write_graph
from okfkit.vault.cache import Cache
from okfkit.vault.root import open_vault
from tests.support.browser import chromium, next_frame, wait_until_settled

RECORD_FRAMES = """
window.frameTimes = [];
requestAnimationFrame(function note(time) { frameTimes.push(time); requestAnimationFrame(note); });
"""
X, Y = 640, 400


def hover(page):
    for step in range(120):
        page.mouse.move(X - 240 + 4 * step, Y)


def pan(page):
    page.mouse.move(30, 100)
    page.mouse.down()
    page.mouse.move(270, 160, steps=60)
    page.mouse.move(30, 100, steps=60)
    page.mouse.up()


def zoom(page):
    page.mouse.move(X, Y)
    for turn in [-30] * 60 + [30] * 60:
        page.mouse.wheel(0, turn)


def search(page):
    page.click("#fit")  # from this view, the note that is found goes to the middle, where `drag` takes it
    page.locator("#search").press_sequentially("the model serving", delay=60)
    page.fill("#search", "e")
    page.press("#search", "Enter")
    page.wait_for_function("() => Math.abs(view.selected.left - view.width / 2) < 1 || following === WHOLE")
    next_frame(page)


def drag(page):
    box = page.locator("#stage").bounding_box()
    page.mouse.move(box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(200, 200, steps=120)
    page.mouse.up()


def report(page, name):
    times = page.evaluate("frameTimes.splice(0)")
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    slow = statistics.quantiles(gaps, n=20, method="inclusive")[-1]
    print(
        f"{name:8} {1000 / statistics.mean(gaps):3.0f} frames a second, p95 {slow:4.0f} ms, worst {max(gaps):4.0f} ms"
    )


def timed_write(cache, folder):
    started = time.perf_counter()
    return write_graph(cache, folder), time.perf_counter() - started


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OKFKIT_HOME"] = scratch
        with Cache(open_vault(folder)) as cache:
            cache.refresh()
            graph, first = timed_write(cache, scratch)
            os.remove(graph.file)
            graph, again = timed_write(cache, scratch)
        print(f"{graph.notes:,} notes, {graph.links:,} links, {os.path.getsize(graph.file) / 1e6:.1f} MB,", end=" ")
        print(f"first written in {first:.2f} s, again in {again:.2f} s")
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 2 * X, "height": 2 * Y})
            started = time.perf_counter()
            page.goto(Path(graph.file).as_uri())
            print(f"loaded in {time.perf_counter() - started:.2f} s,", end=" ")
            page.evaluate(RECORD_FRAMES)
            wait_until_settled(page)
            print(f"settled in {time.perf_counter() - started:.1f} s")
            report(page, "layout")
            for action in (hover, pan, zoom, search, drag):
                action(page)
                report(page, action.__name__)


if __name__ == "__main__":
    main(sys.argv[1])
