// Starts a check, and polls it until the site's report is ready. Every page of the desk loads this script.
import { callApi, showFailure } from "./requests.js";

const POLL_MILLISECONDS = 300;

async function startCheck(event) {
  event.preventDefault();
  try {
    const check = await callApi("/api/checks", { url: event.target.elements.url.value });
    location.assign(`/checks/${check.id}`);
  } catch (error) {
    showFailure(error.message);
  }
}

function renderProgress(card, check) {
  const list = card.querySelector("ol");
  for (const url of check.pages.slice(list.children.length)) {
    list.prepend(Object.assign(document.createElement("li"), { textContent: url }));
  }
  const count = check.pages.length;
  if (count) card.querySelector("progress").value = count;
  document.getElementById("state").textContent =
    check.state === "waiting" ? "Waiting for other checks to finish." : `${count} page${count === 1 ? "" : "s"} fetched.`;
}

async function pollCheck(card) {
  try {
    const check = await callApi(`/api/checks/${card.dataset.follow}`);
    renderProgress(card, check);
    if (check.state === "failed") throw new Error(check.error);
    if (check.state === "done") location.replace(card.dataset.report);
    else setTimeout(pollCheck, POLL_MILLISECONDS, card);
  } catch (error) {
    for (const element of card.querySelectorAll("progress, #progress-hint, #state")) element.hidden = true;
    const heading = card.querySelector("h1");
    document.title = heading.textContent = heading.dataset.failed;
    card.querySelector("form").hidden = false;
    showFailure(error.message);
  }
}

document.querySelector("form[data-check]")?.addEventListener("submit", startCheck);
document.querySelectorAll("[data-follow]").forEach(pollCheck);
// After Back, a browser restores what was typed into the filters, although the list is the one from before.
window.addEventListener("pageshow", () => document.querySelector("form.filters[action]")?.reset());
