"""Remakes report.png: the top of the report on the fictional asthma site, with its word on advertising taken out."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

import honspark  # noqa: E402
from tests.support.browser import launch_chromium, open_tab  # noqa: E402
from tests.support.replay import start_replay_proxy  # noqa: E402

SITE = "http://harbour-asthma.example/"
WIDTH = 1000

pages = {
    SITE + path.name.removesuffix("index.html"): re.sub(r"<h2>Advertising</h2>\s*<p>.*</p>", "", path.read_text())
    for path in (ROOT / "examples/sites/conformant").glob("*.html")
}
with TemporaryDirectory() as warehouse, start_replay_proxy(pages) as proxy:
    (result,) = honspark.check(SITE, warehouse=warehouse, proxy=proxy.url, delay=0).sites
    with (
        launch_chromium() as browser,
        open_tab(browser, {"width": WIDTH, "height": 800}, device_scale_factor=1.25) as page,
    ):
        page.goto(result.report.as_uri())
        last = page.locator(".finding.met").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 10}
        page.screenshot(path=Path(__file__).with_suffix(".png"), full_page=True, clip=top)
