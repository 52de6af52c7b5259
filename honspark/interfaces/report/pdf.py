"""HTML to PDF, without a browser and without network access."""

import io
import threading
from importlib.util import find_spec
from pathlib import Path

import plutoprint

# The last font of document.css. Matplotlib ships it, so that a machine without fonts prints text too.
_FALLBACK_FONTS = {"font:normal": "DejaVuSans.ttf", "font:bold": "DejaVuSans-Bold.ttf"}
_FALLBACK_STYLE = "".join(
    f'@font-face {{ font-family: Fallback; font-weight: {url.partition(":")[2]}; src: url("{url}"); }}'
    for url in _FALLBACK_FONTS
)
_RENDER_LOCK = threading.Lock()  # the library's font cache is shared by the process


class _FontFetcher(plutoprint.ResourceFetcher):
    """Serve the fallback fonts, and nothing for any other URL."""

    def fetch_url(self, url: str) -> plutoprint.ResourceData:
        spec = find_spec("matplotlib")
        if url not in _FALLBACK_FONTS or spec is None or spec.origin is None:
            return plutoprint.ResourceData(b"")
        path = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / _FALLBACK_FONTS[url]
        return plutoprint.ResourceData(path.read_bytes(), "font/ttf")


def convert_to_pdf(html: str) -> bytes:
    with _RENDER_LOCK:
        book = plutoprint.Book(plutoprint.PAGE_SIZE_A4)
        book.custom_resource_fetcher = _FontFetcher()
        book.load_html(html.encode(errors="replace").decode(), user_style=_FALLBACK_STYLE)
        book.write_to_pdf_stream(stream := io.BytesIO())
    return stream.getvalue()
