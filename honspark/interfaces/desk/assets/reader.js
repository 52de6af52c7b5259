// The stored text of a site's pages, in which a reviewer picks passages. The text only ever enters the page as text.
import { callApi } from "./requests.js";

const UNDECOMPOSED_LETTERS = { ß: "ss", œ: "oe", æ: "ae", ł: "l", ø: "o" };

// Return `text` without the differences that a search ignores: case, accents, and kinds of quote, dash and space.
function foldText(text) {
  return text
    .replace(/[‘’‚‛ʼʹ′`´]/g, "'")
    .replace(/[“”„«»]/g, '"')
    .replace(/\p{Pd}/gu, "-")
    .normalize("NFKD")
    .replace(/[\p{M}\p{Cf}]/gu, "")
    .toLowerCase()
    .replace(/[ßœæłø]/g, (letter) => UNDECOMPOSED_LETTERS[letter])
    .replace(/\s+/g, " ");
}

// The proof is either whole passages (from `anchor` to `cursor`) or the highlighted `range`, never both.
export class Reader {
  constructor(site, modelPassages) {
    this.site = site;
    this.modelPassages = modelPassages;
    this.pageSelect = document.getElementById("page");
    this.list = document.getElementById("passages");
    this.searchInput = document.getElementById("find");
    this.status = document.getElementById("reader-state");
    this.markButton = document.getElementById("mark");
    this.latestRequestId = 0;
    this.texts = new Map();
    this.anchor = this.cursor = -1;

    // The list keeps the focus: each typed letter fires `change`, and the next would be a shortcut.
    this.pageSelect.addEventListener("change", () => this.open(this.pageSelect.value));
    document.addEventListener("selectionchange", () => this.adoptSelection());
    this.list.addEventListener("mousedown", (event) => {
      if (event.button) return;
      if (event.shiftKey) event.preventDefault(); // it takes whole passages, not the words between two clicks
      this.moveTo(this.rows.indexOf(event.target.closest("li")), event.shiftKey);
    });
    this.searchInput.addEventListener("input", () => this.find(0));
    this.searchInput.addEventListener("keydown", (event) => event.key === "Enter" && this.findNext());
  }

  get rows() {
    return Array.from(this.list.children);
  }

  fetchPageText(url) {
    if (!this.texts.has(url)) this.texts.set(url, callApi(`/api/text?${new URLSearchParams({ site: this.site, url })}`));
    return this.texts.get(url).catch((error) => (this.texts.delete(url), { error }));
  }

  async open(url, quote = this.modelPassages.find((passage) => passage.url === url)?.text) {
    const requestId = ++this.latestRequestId;
    this.pageSelect.value = this.url = url;
    const pageCount = this.pageSelect.length;
    const link = this.pageSelect.selectedOptions[0]?.dataset.link;
    Object.assign(document.getElementById("live-page"), { href: link || "#", hidden: !link });
    this.anchor = this.cursor = -1;
    this.setRange(null);
    this.list.replaceChildren();
    this.markButton.disabled = true;
    this.status.textContent = "Loading…";
    const page = await this.fetchPageText(url);
    if (requestId !== this.latestRequestId) return;
    const passages = page.passages ?? [];
    const start = quote ? passages.join(" ").indexOf(quote) : -1;
    // A form or a link has no text in the page, and an archive may be gone. The model's quote can still be marked.
    const texts = quote && start < 0 ? [quote, ...passages] : passages;
    const rows = document.createDocumentFragment();
    for (const [index, text] of texts.entries()) {
      rows.append(Object.assign(document.createElement("li"), { id: `passage-${index}`, role: "option", dir: "auto", textContent: text }));
    }
    this.list.append(rows);
    this.status.textContent = pageCount ? (page.error?.message ?? `Page ${this.pageSelect.selectedIndex + 1} of ${pageCount}`) : "No page of this site is stored.";
    if (quote) this.showQuote(texts, quote);
  }

  showQuote(texts, quote) {
    const spanned = [];
    if (texts.includes(quote)) spanned.push(texts.indexOf(quote));
    else {
      let start = texts.join(" ").indexOf(quote);
      for (const [index, text] of texts.entries()) {
        if (start < text.length && start + quote.length > 0) spanned.push(index);
        start -= text.length + 1;
      }
    }
    for (const index of spanned) this.list.children[index].classList.add("quoted");
    this.moveTo(spanned[0]);
    this.moveTo(spanned.at(-1), true);
    const joined = spanned.map((index) => texts[index]).join(" ");
    if (joined !== quote) {
      const [range, start] = [new Range(), joined.indexOf(quote)];
      const [first, last] = [spanned[0], spanned.at(-1)].map((index) => this.list.children[index].firstChild);
      range.setStart(first, Math.min(start, first.length));
      range.setEnd(last, Math.max(last.length - (joined.length - start - quote.length), 0));
      this.setRange(range);
    }
    this.list.scrollTop = this.list.children[spanned[0]].offsetTop - this.list.clientHeight / 3;
  }

  changePage(step) {
    const option = this.pageSelect.options[this.pageSelect.selectedIndex + step];
    if (option) this.open(option.value);
  }

  move(step, extend) {
    this.moveTo(Math.min(Math.max(this.cursor + step, 0), this.list.children.length - 1), extend);
  }

  moveTo(index, extend = false) {
    const row = this.list.children[index];
    if (!row) return;
    if (this.range && document.activeElement !== this.searchInput) getSelection().removeAllRanges();
    this.setRange(null);
    for (const old of this.getSelectedRows()) old.removeAttribute("aria-selected");
    this.cursor = index;
    if (!extend || this.anchor < 0) this.anchor = index;
    for (const selected of this.getSelectedRows()) selected.setAttribute("aria-selected", "true");
    this.list.setAttribute("aria-activedescendant", row.id);
    const lowest = row.offsetTop + row.offsetHeight - this.list.clientHeight;
    this.list.scrollTop = Math.min(Math.max(this.list.scrollTop, lowest), row.offsetTop);
    this.markButton.disabled = false;
  }

  get searchText() {
    return foldText(this.searchInput.value).trim();
  }

  // Select the first passage at or after `startIndex` that contains the search text. Return whether there is one.
  find(startIndex) {
    const { searchText } = this;
    if (!searchText) return false;
    const matches = this.rows.flatMap((row, index) => (foldText(row.textContent).includes(searchText) ? [index] : []));
    const next = matches.find((index) => index >= startIndex);
    this.status.textContent = matches.length ? `${matches.length} in this page. Enter goes to the next.` : "Not in this page. Enter looks in the others.";
    this.moveTo(next);
    return next !== undefined;
  }

  async findNext() {
    const { searchText } = this;
    if (!searchText || this.find(this.cursor + 1)) return;
    const requestId = ++this.latestRequestId;
    const { options, selectedIndex } = this.pageSelect;
    let errorCount = 0;
    for (let step = 1; step <= options.length; step++) {
      const url = options[(selectedIndex + step) % options.length].value;
      this.status.textContent = `Looking in page ${step} of ${options.length}…`;
      const page = await this.fetchPageText(url);
      if (requestId !== this.latestRequestId || searchText !== this.searchText) return;
      if (page.error) errorCount++;
      else if (page.passages.some((text) => foldText(text).includes(searchText))) {
        await this.open(url);
        return this.find(0);
      }
    }
    this.status.textContent = errorCount ? `Not found, but ${errorCount} of the pages could not be read.` : "Not on any page of this site.";
  }

  getSelectedRows() {
    return this.cursor < 0 ? [] : this.rows.slice(Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor) + 1);
  }

  // Highlight `range` instead of whole passages. Unlike a selection, it stays while the reviewer writes a note.
  setRange(range) {
    this.range = range;
    CSS.highlights.set("proof", range ? new Highlight(range) : new Highlight());
    if (!range) return;
    for (const row of this.getSelectedRows()) row.removeAttribute("aria-selected");
    this.markButton.disabled = false;
  }

  // Take the part of the mouse or touch selection that is inside the list.
  adoptSelection() {
    const selection = getSelection();
    if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(this.list)) return;
    const range = selection.getRangeAt(0).cloneRange();
    if (!this.list.contains(range.startContainer)) range.setStart(this.list, 0);
    if (!this.list.contains(range.endContainer)) range.setEnd(this.list, this.list.children.length);
    if (range.toString().trim()) this.setRange(range);
  }

  getEvidence() {
    this.adoptSelection(); // `selectionchange` is asynchronous
    const parts = this.range ? Array.from(this.range.cloneContents().childNodes) : this.getSelectedRows();
    return { evidence_url: this.url, evidence_text: parts.map((node) => node.textContent).join(" ").trim() };
  }
}
