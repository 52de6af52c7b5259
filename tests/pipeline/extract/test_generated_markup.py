"""Seeded random markup: the extracted words are those that Chromium renders, and no index is out of bounds."""

import os
import random
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from honspark.pipeline.extract import read_passages
from honspark.pipeline.extract.markup import SEPARATOR
from honspark.pipeline.extract.passages import extract_page_text

PAGE_COUNT = 60
TAG_NAMES = "div div p p span b em section ul li dl dt dd h2 h3 table tbody tr td th blockquote button label"
FORMATTING_TAGS = ("b", "em")  # never hidden here: of several that are misnested, only one is reopened
ATTRIBUTES = [
    *[""] * 12,
    *[" class=a", " class=b", " id=c", " hidden", " title='a > b'", " style=display:none", " style=visibility:hidden"],
    " style=visibility:visible",
    " style='background:url(a-9999.png)'",
]
RULES = [".a{display:none}", "div .b{visibility:hidden}", "@media print{p{display:none}}", "li.b{color:red}", ""]
FRAGMENTS = [
    "<!-- {} -->",
    "<!-- {} --!>",
    "<script>'</div>{}'</script>",
    "<template></div>{}</template>",
    "<noscript>{}</noscript>",
    "<video>{}</video>",
    "<svg><svg><path/></svg><desc>{}</desc></svg>",
    "<select><option>{}</select>",
    "<br>{}",
    "<span>sp</span><span>{}</span>",
]
SOUP = [
    *b"< > </ /> <!-- --> --!> <p <a </a> <b> </b> <form> </form> <textarea> <script> </script> <title> <svg>".split(),
    *b"<table> <td> <li> <select> <template </template> shadowrootmode=open <body <html <br> <slot> <xmp>".split(),
    *b"<style> </style> { } ; : , . # ( ) [ /* */ \\ @media @import .a display:none color:rgb( clip:rect( -9".split(),
    *b"href= mailto: &# class= class=a id=cloak style= onclick= hidden bgcolor= ' \" = & 1 0. word".split(),
    *[b" ", b" ", b"\x1e", b"&#30;", b"\xff", b"\xc3", b"\x00", b"<p id=cloak>", b"<span>", b"<i hidden>"],
]


def generate_page(seed):
    """Return a page of unique words, in which a quarter of the end tags are omitted and some are stray."""
    generator, numbers = random.Random(seed), count()

    def generate_content(depth):
        parts = []
        for _ in range(generator.randint(1, 4)):
            tag, word, choice = generator.choice(TAG_NAMES.split()), f"word{next(numbers)}", generator.random()
            if choice < 0.55 and depth < 4:
                end_tag = f"</{tag}>" if generator.random() < 0.75 else ""
                attribute = "" if tag in FORMATTING_TAGS else generator.choice(ATTRIBUTES)
                parts.append(f"<{tag}{attribute}>{generate_content(depth + 1)}{end_tag}")
            elif choice < 0.6:
                parts.append(f"</{tag}>")
            else:
                parts.append(f" {generator.choice(FRAGMENTS).format(word) if choice < 0.7 else word} ")
        return "".join(parts)

    return f"<!doctype html><style>{generator.choice(RULES)}</style><body>{generate_content(0)}{generate_content(0)}"


def extract_soup():
    generator = random.Random(0)
    bodies = [b"".join(generator.choices(SOUP, k=generator.randrange(40))) for _ in range(30_000)]
    bodies += [b"<style>" + body for body in bodies[:5000]] + [b"<p style=" + body for body in bodies[:5000]]
    bodies += [b"".join(generator.choices(SOUP, k=3)) * 700 for _ in range(1000)]
    bodies += [
        b"<style>" + b"a,.b c{top:0}" * 40_000 + b"</style>" + b"<a class='b c d e f g h i j k l m n o p q'>" * 999
    ]
    for body in bodies + [generate_page(seed).encode()[:-seed] for seed in range(300)]:
        text = extract_page_text(body, "utf-8", "clinic.example")
        assert not text or text[0] == SEPARATOR, body


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.slow
def test_extracted_words_are_those_that_chromium_renders():
    visible_text = pytest.importorskip("benchmarks.visible_text")
    pages = [generate_page(seed) for seed in range(PAGE_COUNT)]
    for page, rendered in zip(pages, visible_text.render_pages(pages), strict=True):
        extracted = " ".join(read_passages(page.encode(), "utf-8"))
        assert sorted(re.findall(r"(?:sp)?word\d+", extracted)) == sorted(
            re.findall(r"(?:sp)?word\d+", rendered.visible)
        ), page


@pytest.mark.slow
def test_no_index_is_out_of_bounds(request):
    """Run in a process of its own, with a cache of its own, since Numba reads NUMBA_BOUNDSCHECK when it compiles."""
    environment = os.environ | {
        "NUMBA_BOUNDSCHECK": "1",
        "NUMBA_OPT": "0",
        "NUMBA_CACHE_DIR": str(request.config.cache.mkdir("bounds")),
    }
    code = f"import runpy; runpy.run_path({str(Path(__file__))!r})['extract_soup']()"
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
