"""Compare the words that honspark extracts from pages with those that Chromium renders, and time the extraction.

    python -m benchmarks.visible_text DATA/sites DATA/more-sites DATA/pages DATA/web --pages 300

Chromium gets each page's bytes and nothing else: scripts do not run, and every request is aborted.
`kept` is the share of rendered words that honspark extracts. Of the extracted words, `collapsed` is the share that
Chromium renders only once hidden elements are shown, and `invented` the share that it does not render even then.
"""

import argparse
import random
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from playwright.sync_api import Route, sync_playwright

from honspark.interfaces.cli.output import print_rows
from honspark.pipeline.extract import read_passages
from honspark.pipeline.extract.decoding import detect_charset, normalize_encoding
from honspark.pipeline.extract.passages import extract_page_text
from honspark.pipeline.read import SplitReader, plan_splits

_PAGE_URL = "http://page.invalid/"
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
}
# `innerText` includes the options of a <select>, and text that is clipped to a pixel or placed off the screen.
_READ_TEXT = """() => {
    if (!document.body) return ["", ""];
    const setDisplay = (element, value) => element.style?.setProperty("display", value, "important");
    document.querySelectorAll("select").forEach(element => element.replaceWith(" "));
    document.querySelectorAll("details").forEach(element => element.replaceWith(
        Object.assign(document.createElement("div"), {innerHTML: element.innerHTML})));
    const elements = [...document.body.querySelectorAll(":not(script, style, noscript, template, title)")];
    const hidden = elements.filter(element => {
        const style = getComputedStyle(element), box = element.getBoundingClientRect();
        const isClipped = style.overflow == "hidden" && Math.min(box.width, box.height) <= 1;
        return style.display == "none" || box.right < -900 || (isClipped && style.position == "absolute");
    });
    hidden.forEach(element => setDisplay(element, "none"));
    const rendered = document.body.checkVisibility() ? document.body.innerText : "";
    [document.documentElement, document.body, ...hidden].forEach(element => setDisplay(element, "block"));
    [document.body, ...elements].forEach(element => element.style?.setProperty("visibility", "visible", "important"));
    return [rendered, document.body.innerText];
}"""
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class RenderedText:
    visible: str
    expanded: str  # with hidden elements shown


def render_pages(pages: Iterable[str]) -> Iterator[RenderedText]:
    """Yield the text that Chromium renders for each HTML document in `pages`."""
    pending: list[str] = []

    def handle_request(route: Route) -> None:
        if pending and route.request.url == _PAGE_URL:
            route.fulfill(body=pending.pop(), headers=_HEADERS)
        else:
            route.abort("aborted")

    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        tab.route("**/*", handle_request)
        for html in pages:
            pending.append(re.sub(r"(?i)(http-equiv\s*=\s*\W?)refresh", r"\1", html))
            tab.goto(_PAGE_URL, wait_until="domcontentloaded", timeout=0)
            yield RenderedText(*tab.evaluate(_READ_TEXT))


def count_words(text: str) -> Counter[str]:
    return Counter(_WORD.findall(text.replace("\xad", "").replace("\u200b", "").casefold()))


def sample_pages(archives: list[str], page_count: int, seed: int) -> list[str]:
    """Return `page_count` pages of `archives`, decoded."""
    rows = [row for split in plan_splits(archives) for batch in SplitReader(split) for row in batch.to_pylist()]
    sample = random.Random(seed).sample(rows, min(page_count, len(rows)))
    bodies = [normalize_encoding(row["body"], row["charset"]) for row in sample]
    return [body.decode(charset or detect_charset(body), "replace") for body, charset in bodies]


def time_extraction(bodies: list[bytes]) -> float:
    """Return the CPU milliseconds that one page takes."""
    start = time.process_time()
    for body in bodies:
        extract_page_text(body, "utf-8", "")
    return 1000 * (time.process_time() - start) / len(bodies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("archives", nargs="+")
    parser.add_argument("--pages", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    pages = sample_pages(options.archives, options.pages, options.seed)
    totals: Counter[str] = Counter()
    for rendered, html in zip(render_pages(pages), pages, strict=True):
        visible, extracted = count_words(rendered.visible), count_words(" ".join(read_passages(html.encode(), "utf-8")))
        invented = extracted - (visible | count_words(rendered.expanded))
        totals.update(visible=visible.total(), extracted=extracted.total(), kept=(visible & extracted).total())
        totals.update(invented=invented.total(), collapsed=(extracted - visible - invented).total())
    bodies = [html.encode() for html in pages]
    row = {
        "pages": len(pages),
        "kept": f"{totals['kept'] / totals['visible']:.2%}",
        "collapsed": f"{totals['collapsed'] / totals['extracted']:.2%}",
        "invented": f"{totals['invented'] / totals['extracted']:.2%}",
        "ms_a_page": min(time_extraction(bodies) for _ in range(5)),
    }
    print_rows([row], list(row), "table")


if __name__ == "__main__":
    main()
