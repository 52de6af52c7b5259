// Uploads a sheet, polls its audit, and saves the answers to a checklist's questions.
import { callApi, readBase64, showFailure } from "./requests.js";

const POLL_MILLISECONDS = 500;

async function uploadSheet(form) {
  const [own] = form.elements.own.files;
  const audit = await callApi("/api/audits", {
    content: await readBase64(form.elements.sheet.files[0]),
    checklists: new FormData(form).getAll("checklist"),
    checklist_content: own ? await readBase64(own) : null,
  });
  location.assign(`/audits/${audit.run_id}`);
}

async function saveAnswers(form) {
  const answers = [...new FormData(form)].map(([name, value]) => [name, JSON.parse(value)]);
  await callApi(form.dataset.answers, { answers: Object.fromEntries(answers) });
  location.assign(form.dataset.next);
}

function describeProgress({ state, sites, finished_sites }) {
  if (state === "waiting") return "Waiting for another audit to finish.";
  if (!sites) return "Fetching the pages.";
  return finished_sites < sites ? `${finished_sites} of ${sites} sites fetched.` : "Judging the pages.";
}

async function pollAudit(card) {
  const bar = card.querySelector("progress");
  try {
    const audit = await callApi(`/api/audits/${card.dataset.audit}`);
    if (audit.state === "failed") throw new Error(audit.error);
    if (audit.state === "done") return location.reload();
    if (audit.sites) Object.assign(bar, { max: audit.sites, value: audit.finished_sites });
    document.getElementById("state").textContent = describeProgress(audit);
    setTimeout(pollAudit, POLL_MILLISECONDS, card);
  } catch (error) {
    bar.hidden = true;
    showFailure(error.message);
  }
}

for (const [id, submit] of Object.entries({ upload: uploadSheet, answers: saveAnswers })) {
  document.getElementById(id)?.addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    await submit(form).catch((error) => showFailure(error.message));
    form.ariaBusy = null;
  });
}
document.querySelectorAll("[data-audit]").forEach(pollAudit);
