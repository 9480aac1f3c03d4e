"""Measures the lab in Chromium, and makes lab.png again: `python docs/lab_figures.py`."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

COMMAND = [sys.executable, "-m", "autograd_lite", "lab", "--port", "0", "--no-browser"]
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
READY = "body[data-state=ready]"


def visit(browser, address):
    screen = {"viewport": {"width": 1280, "height": 720}, "device_scale_factor": 1.5}
    tab, responses = browser.new_page(**screen), []
    tab.set_default_timeout(120_000)
    tab.context.on("response", lambda response: responses.append(response))

    def seconds(action, until):
        start = time.perf_counter()
        action()
        tab.wait_for_selector(until, state="attached")
        return time.perf_counter() - start

    def edit(line, old, new):
        row = tab.locator(f".cm-line:has-text('{line}')")
        text = row.text_content().replace(old, new)
        row.click()
        for key in "End", "Shift+Home":
            tab.keyboard.press(key)
        return lambda: tab.keyboard.insert_text(text)

    shown = seconds(lambda: tab.goto(address, wait_until="commit"), ".node")
    print(f"the worked example shows after {shown:.1f} s")
    print(f"Python gives its first verdict after {shown + seconds(lambda: None, READY):.1f} s")
    sizes = {x.url: int(x.headers["content-length"]) for x in responses if x.url.startswith("http")}
    print(f"downloaded: {sum(sizes.values()) / 1e6:.1f} MB in {len(sizes)} files")
    waits = []
    for old, new in zip("123456", "234561", strict=True):
        waits.append(seconds(edit("x = ", f"({old}", f"({new}"), f".node :text-is('{new}.0000')"))
        tab.wait_for_selector(READY)
    print(f"the graph follows an edit after {statistics.median(waits[:-1]):.2f} s (median of 5)")

    seconds(edit("dz1 = ", "a1 * (1 - a1)", "a1"), ".repair-note")
    for _ in range(6):
        tab.click("#descend")
    tab.wait_for_selector(READY)
    tab.click(".node:has(:text-is('z1'))")
    tab.screenshot(path=Path(__file__).with_name("lab.png"), animations="disabled")


if __name__ == "__main__":
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            address = server.stdout.readline().split()[4].rstrip(".")
            with sync_playwright() as playwright:
                options = ["--no-first-run", *(f"--disable-{x}" for x in QUIET)]
                program = shutil.which("chromium")
                visit(playwright.chromium.launch(executable_path=program, args=options), address)
        finally:
            server.terminate()
