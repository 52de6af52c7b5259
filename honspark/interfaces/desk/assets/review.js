// The review queue, with keyboard shortcuts. A key clicks the button that has it in data-key.
import { Reader } from "./reader.js";
import { callApi, reloadWithMessage, showFailure, showStoredMessage } from "./requests.js";

const item = document.getElementById("item")?.dataset;
const getButton = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);
let reader;
let isBusy = false; // stays set while the next item loads, so that no key decides on a verdict that was not seen

async function submit(path, body, leavePage) {
  if (isBusy) return;
  isBusy = true;
  try {
    leavePage(await callApi(path, body));
  } catch (error) {
    isBusy = false;
    showFailure(`Not stored. ${error.message}`);
  }
}

function submitDecision(fields) {
  const { site, criterion, run, adjudicate, shown, then } = item;
  const note = { note: document.getElementById("note").value, share_note: document.getElementById("share-note").checked };
  submit("/api/reviews", { site, criterion, run_id: run, adjudicate: !!adjudicate, ...note, ...fields }, ({ in_force: other }) => {
    // The reloaded page shows a decision that a colleague made meanwhile.
    if (then && (!other || shown === `${other.reviewer} ${other.verdict}`)) location.assign(then);
    else location.reload();
  });
}

function submitProof() {
  const evidence = reader.getEvidence();
  if (evidence.evidence_text) submitDecision({ verdict: "met", ...evidence });
  else showFailure("Not stored. Select the passage that proves it in the page’s text first.");
}

function undoDecision(event) {
  submit("/api/reviews/undo", { reviewed_at: event.currentTarget.dataset.reviewedAt }, ({ site, criterion }) =>
    reloadWithMessage(`Undone: your last change to ${criterion} of ${site}.`),
  );
}

function handleKeydown(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const field = event.target.closest("input:not([type=checkbox]), select, textarea");
  if (field) {
    if (event.key === "Escape" || (event.key === "Enter" && field.matches("#note, #reviewer, #page"))) {
      event.preventDefault();
      field.blur();
    }
    return;
  }
  const key = event.key.toLowerCase();
  const moves = reader && {
    j: () => reader.move(1, event.shiftKey),
    k: () => reader.move(-1, event.shiftKey),
    l: () => reader.changePage(1),
    h: () => reader.changePage(-1),
    "/": () => reader.searchInput.select(),
    c: () => document.getElementById("note").focus(),
  };
  const arrows = event.target === reader?.list ? { arrowdown: "j", arrowup: "k" } : {};
  const move = moves?.[arrows[key] ?? key];
  if (move) move();
  else if (getButton(key)?.checkVisibility() && !event.repeat && !isBusy) getButton(key).click();
  else return;
  event.preventDefault();
}

if (item) {
  const passageButtons = Array.from(document.querySelectorAll("[data-text]"));
  const passages = passageButtons.map((button) => button.dataset);
  if (item.proofText) passages.unshift({ url: item.proofUrl, text: item.proofText });
  reader = new Reader(item.site, passages);
  const firstUrl = passages[0]?.url ?? reader.pageSelect.options[0]?.value;
  if (firstUrl) reader.open(firstUrl);
  else reader.status.textContent = "No page of this site is stored.";
  for (const button of passageButtons) button.addEventListener("click", () => reader.open(button.dataset.url, button.dataset.text));
  for (const button of document.querySelectorAll("[data-verdict]")) {
    button.addEventListener("click", () => submitDecision({ verdict: button.dataset.verdict || null }));
  }
  for (const button of document.querySelectorAll("[data-rating]")) {
    button.addEventListener("click", () => submitDecision({ rating: Number(button.dataset.rating) }));
  }
  for (const button of document.querySelectorAll("[data-marks]")) button.addEventListener("click", submitProof);
  document.getElementById("save-note")?.addEventListener("click", () => submitDecision({}));
}

getButton("u")?.addEventListener("click", undoDecision);
showStoredMessage(document.getElementById("undone"));
document.getElementById("reviewer")?.addEventListener("change", (event) => {
  document.cookie = `honspark_reviewer=${encodeURIComponent(event.target.value)}; path=/; max-age=31536000; samesite=strict`;
  location.reload();
});
document.addEventListener("keydown", handleKeydown);
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

// A reload would keep the scroll position, at which a phone shows the reader and not the next question.
history.scrollRestoration = "manual";
if (item && matchMedia("(max-width: 46rem)").matches) document.getElementById("work").scrollIntoView();
