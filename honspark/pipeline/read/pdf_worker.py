"""A script: reads a PDF on standard input, and prints its number of pages and then its text as HTML."""

import sys
from collections.abc import Iterator
from html import escape

import pypdfium2

_MAX_MEMORY = 450 << 20
_MAX_CHARACTERS_PER_PAGE = 40_000


def split_paragraphs(text: str) -> Iterator[str]:
    """Join the lines of `text` into paragraphs. A line well short of the margin ends a paragraph."""
    lines = [line.strip() for line in text.replace("\ufffe", "").replace("\x02", "").splitlines()]
    full_line = 0.7 * min(max(map(len, lines), default=0), 110)
    paragraph: list[str] = []
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        paragraph.append(line)
        if not next_line or (len(line) < full_line and not next_line[0].islower()):
            if joined := " ".join(paragraph).strip():
                yield joined
            paragraph = []


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    blocks: list[str] = []
    for index in range(min(len(document), int(sys.argv[1]))):
        page = document[index]
        blocks += split_paragraphs(page.get_textpage().get_text_range()[:_MAX_CHARACTERS_PER_PAGE])
        page.close()
    title = (document.get_metadata_value("Title") or "".join(blocks[:1]))[:200]
    body = "\n".join(f"<p>{escape(block)}</p>" for block in blocks)
    html = f'<!doctype html><html><head><meta charset="utf-8"><title>{escape(title)}</title></head><body>{body}'
    sys.stdout.buffer.write(f"{len(document)}\n{html}</body></html>".encode(errors="replace"))


if __name__ == "__main__":
    main()
