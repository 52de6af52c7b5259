// Requests to the desk's API, and the display of their errors.

export async function callApi(path, body, method = body ? "POST" : "GET") {
  const options = { method, headers: { "Content-Type": "application/json", "X-Requested-With": "fetch" }, body: JSON.stringify(body) };
  let response;
  try {
    // Built on the origin, since fetch refuses a page address that holds a user name.
    response = await fetch(new URL(path, location.origin), options);
  } catch {
    throw new Error("The desk does not answer. Check that honspark serve is still running.");
  }
  const result = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(result.error ?? `The desk answered with status ${response.status}.`);
  return result;
}

export async function readBase64(file) {
  const reader = new FileReader();
  await new Promise((resolve, reject) => Object.assign(reader, { onload: resolve, onerror: reject }).readAsDataURL(file));
  return reader.result.split(",").at(-1);
}

export function reloadWithMessage(message = "") {
  sessionStorage.setItem("message", message);
  location.reload();
}

export function showStoredMessage(element) {
  const message = sessionStorage.getItem("message");
  sessionStorage.removeItem("message");
  if (message && element) Object.assign(element, { textContent: message, hidden: false });
}

export function showFailure(message) {
  const notice = document.getElementById("failure");
  notice.textContent = message;
  notice.hidden = false;
  notice.scrollIntoView({ block: "nearest" });
}
