// Suggests terms while a query is typed. The page works without it.
import { callApi } from "./requests.js";

const input = document.getElementById("q");
const list = document.getElementById("suggestions");
let latestRequestId = 0;
let selectedIndex = -1;

function renderSuggestions(suggestions) {
  latestRequestId += 1; // invalidates any pending response
  list.replaceChildren(...suggestions.map(createOption));
  list.hidden = !suggestions.length;
  input.setAttribute("aria-expanded", String(!list.hidden));
  selectOption(-1);
}

function createOption({ text, concept, pages }, index) {
  const item = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  const otherName = text.toLowerCase().endsWith(concept.toLowerCase()) ? "" : `${concept} · `;
  const detail = `${otherName}${pages.toLocaleString("en")} ${pages === 1 ? "page" : "pages"}`;
  item.append(text, Object.assign(document.createElement("small"), { textContent: detail }));
  item.addEventListener("mousedown", (event) => {
    event.preventDefault();
    input.value = text;
    input.form.requestSubmit();
  });
  return item;
}

function selectOption(index) {
  selectedIndex = index;
  [...list.children].forEach((item, itemIndex) => item.setAttribute("aria-selected", String(itemIndex === index)));
  input.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
}

input.addEventListener("input", async () => {
  const requestId = ++latestRequestId;
  const query = new URLSearchParams(new FormData(input.form));
  const suggestions = await callApi(`/api/search/suggest?${query}`).catch(() => []);
  if (requestId === latestRequestId) renderSuggestions(suggestions);
});

input.addEventListener("keydown", (event) => {
  if (list.hidden) return;
  const count = list.children.length;
  const next = { ArrowDown: (selectedIndex + 1) % count, ArrowUp: (selectedIndex < 1 ? count : selectedIndex) - 1 }[event.key];
  if (next !== undefined) {
    selectOption(next);
    input.value = list.children[next].firstChild.textContent;
  } else if (event.key === "Escape") renderSuggestions([]);
  else return;
  event.preventDefault();
});

input.addEventListener("blur", () => renderSuggestions([]));
