"""Film a recorded run's page as an animated WebP. It needs chromium and chromedriver on PATH.

docs/episode.webp was made by:

    XIAO_HEI_DETECTOR=local xiao-hei ask --world furnished --out runs/episode \\
        "How many pictures are above the sofa?"
    python scripts/animate_run.py runs/episode docs/episode.webp
"""

from __future__ import annotations

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from selenium import webdriver

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.evals.replay.page import write_page
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.outputs import write_outputs

WIDTH, HEIGHT = 960, 900
FRAMES, FRAME_MS, LAST_FRAME_MS = 80, 150, 3500
MOST_BYTES = 1_500_000
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)
# The answer is held back until the robot has it.
SHOW_MOMENT = """
const [share, done] = arguments;
show(share * run.end);
for (const line of document.querySelectorAll("header p")) line.style.opacity = share < 1 ? 0 : 1;
Promise.all([...document.images].map((image) => image.decode())).then(() => done());
"""


def screenshots(page: Path) -> Iterator[Image.Image]:
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        raise InputError("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*FLAGS.split(), *as_root, f"--user-data-dir={page.parent / 'profile'}"]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        screen = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        browser.get(page.as_uri())
        height = browser.execute_script("return document.documentElement.scrollHeight")
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen | {"height": height})
        for share in np.linspace(0, 1, FRAMES).tolist():
            browser.execute_async_script(SHOW_MOMENT, share)
            yield Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")


def encoded(frames: list[Image.Image]) -> bytes:
    """At the best quality that fits in `MOST_BYTES`."""
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    for quality in (75, 50, 25):
        frames[0].save(
            buffer := io.BytesIO(),
            "WEBP",
            save_all=True,
            append_images=frames[1:],
            duration=durations,
            quality=quality,
            kmax=0,  # no key frames, so that a picture is stored only once
        )
        if buffer.tell() <= MOST_BYTES:
            return buffer.getvalue()
    raise InputError(f"the animation would be over {MOST_BYTES:,} bytes; choose a shorter run")


def main(run: Path, out: Path) -> None:
    """Film the run in the folder RUN, and write the animation to OUT."""
    try:
        if out.suffix.lower() != ".webp":
            raise InputError(f"{out}: should be a .webp file")
        with tempfile.TemporaryDirectory() as folder:
            write_page(RecordedRun.open(run), page := Path(folder) / "run.html")
            animation = encoded(list(screenshots(page)))
        write_outputs(out.parent, {out.name: animation})
    except (XiaoHeiError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"{out}: {len(animation):,} bytes")


if __name__ == "__main__":
    typer.run(main)
