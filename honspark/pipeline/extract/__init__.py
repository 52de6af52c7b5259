"""Split a page's bytes into passages: blocks of visible text, each with flags for its zone of the page."""


def read_passages(body: bytes, charset: str | None = None) -> list[str]:
    """Return the visible passages of the HTML in `body`. `charset` is that of the HTTP header, if any."""
    # Imported here so that the crawler, which needs only `availability`, does not load Numba.
    from honspark.pipeline.extract.passages import Passages, extract_page_text

    return Passages.from_texts([extract_page_text(body, charset, "")]).get_visible_texts(0)
