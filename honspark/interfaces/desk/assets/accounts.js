// Sends the sign-in form and the forms of the account page to the API.
import { callApi, reloadWithMessage, showFailure, showStoredMessage } from "./requests.js";

// Return the page that was asked for before signing in, unless it is on another origin.
function getNextUrl() {
  const url = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  return url?.origin === location.origin ? url.href : "/";
}

async function submitForm(event) {
  event.preventDefault();
  const { path, method, success, signsIn } = { ...event.target.dataset, ...event.submitter?.dataset };
  const fields = Array.from(new FormData(event.target)).filter(([, value]) => value);
  try {
    await callApi(path, method ? undefined : Object.fromEntries(fields), method);
    if (signsIn === undefined) reloadWithMessage(success);
    else location.replace(getNextUrl());
  } catch (error) {
    showFailure(error.message);
  }
}

document.querySelectorAll("form[data-path]").forEach((form) => form.addEventListener("submit", submitForm));
showStoredMessage(document.getElementById("success"));
