import { chat, modelName } from "./client.js";
import { element, markdown } from "./markdown.js";

const STORAGE_KEY = "octavo.v1"; // In sessionStorage, so a chat survives a reload but not its tab.
const FOLLOW_DISTANCE = 60; // Within this many pixels of the end, the page scrolls with a growing answer.
const byId = (id) => document.getElementById(id);
const scroller = document.querySelector("main");
const settingsForm = document.querySelector("#settings form");
const settings = () => Object.fromEntries(new FormData(settingsForm));

let messages = []; // Each has a role and content. An answer may add reasoning_content, timings and a note.
let running = null; // The AbortController of the answer that is being generated.

function save() {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ messages, settings: settings() }));
  } catch {
    // Storage is full or turned off. The chat goes on without it.
  }
}

function restore() {
  try {
    const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    for (const [name, value] of Object.entries(stored.settings)) settingsForm.elements[name].value = value;
    messages = stored.messages;
  } catch {
    // Nothing is stored.
  }
}

function showError(error) {
  const texts = { 401: "This server needs its API key. Enter it under Settings." };
  const unreachable = error instanceof TypeError && "The server cannot be reached. Is octavo serve still running?";
  byId("error").textContent = texts[error?.status] ?? (unreachable || error?.message);
  byId("error").hidden = !error;
}

function fitHeight(textarea) {
  textarea.style.height = "auto";
  textarea.style.height = `${textarea.scrollHeight}px`;
}

function makeComposer(form, textarea, onText) {
  textarea.oninput = () => fitHeight(textarea);
  textarea.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (!running && textarea.value.trim()) onText(textarea.value);
  };
}

const button = (label, onclick) => element("button", { type: "button", onclick }, label);

function figures({ timings, note }) {
  const node = element("div", { className: "figures" });
  const add = (text, title) => node.append(element("span", { title }, text));
  if (timings) {
    const reused = element("span");
    reused.style.width = `${(100 * timings.cache_n) / (timings.cache_n + timings.prompt_n)}%`;
    node.append(element("span", { className: "share", title: "The share of the prompt that was reused" }, reused));
    add(`${timings.cache_n} reused`, "Prompt tokens that were in the cache");
    add(`${timings.prompt_n} computed`, `Prompt tokens that were new; they took ${Math.round(timings.prompt_ms)} ms`);
    add(`${timings.predicted_n} written`, "Tokens of the answer");
    add(`${timings.draft_n_accepted} drafted`, "Tokens of the answer that were guessed ahead");
    add(`${timings.predicted_per_second.toFixed(1)} tokens/s`, "The speed after the first token");
  }
  if (note) add(note, "");
  return node;
}

function edit(article, index) {
  const textarea = element("textarea", { value: messages[index].content, rows: 1, ariaLabel: "Edited message" });
  const submit = element("button", { className: "primary" }, "Save and send");
  const form = element("form", { className: "editor" }, textarea, button("Cancel", show), submit);
  makeComposer(form, textarea, (content) => answer([...messages.slice(0, index), { role: "user", content }]));
  article.replaceChildren(form);
  fitHeight(textarea);
  textarea.focus();
}

function fillAnswer(article, message) {
  const thinking = article.querySelector("details");
  thinking.hidden = !message.reasoning_content;
  thinking.lastChild.textContent = message.reasoning_content ?? "";
  article.querySelector(".text").replaceChildren(...markdown(message.content));
}

function view(message, index) {
  const article = element("article", { className: message.role });
  const text = element("div", { className: "text" });
  const below = element("div", { className: "below" });
  if (message.role === "user") {
    text.append(message.content);
    below.append(button("Edit", () => edit(article, index)));
    article.append(text, below);
    return article;
  }
  below.append(figures(message));
  if (navigator.clipboard) below.append(button("Copy", () => navigator.clipboard.writeText(message.content)));
  below.append(button("Regenerate", () => running || answer(messages.slice(0, index))));
  article.append(element("details", {}, element("summary", {}, "Thinking"), element("div")), text, below);
  fillAnswer(article, message);
  return article;
}

function show() {
  byId("messages").replaceChildren(...messages.map(view));
  byId("welcome").hidden = messages.length > 0;
}

function setRunning(controller) {
  running = controller;
  byId("send").hidden = Boolean(running);
  byId("stop").hidden = !running;
  document.body.classList.toggle("busy", Boolean(running));
}

function request(history) {
  const { system, temperature, max_tokens } = settings();
  const sent = history.map(({ role, content, reasoning_content }) => ({ role, content, reasoning_content }));
  return {
    messages: system ? [{ role: "system", content: system }, ...sent] : sent,
    temperature: temperature ? Number(temperature) : null,
    max_tokens: max_tokens ? Number(max_tokens) : null,
  };
}

// Applies `change`, and keeps the end of the chat in view unless the reader has scrolled away from it.
function keepingEndInView(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < FOLLOW_DISTANCE;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

async function answer(history) {
  const message = { role: "assistant", content: "" };
  messages = [...history, message];
  showError(null);
  show();
  const article = byId("messages").lastChild;
  article.classList.add("writing");
  scroller.scrollTop = scroller.scrollHeight;
  setRunning(new AbortController());
  let frame = 0;
  try {
    for await (const { choices: [choice], timings } of chat(request(history), settings().key, running.signal)) {
      for (const key of ["content", "reasoning_content"]) {
        if (choice.delta[key]) message[key] = (message[key] ?? "") + choice.delta[key];
      }
      if (choice.finish_reason === "length") message.note = "cut off at the length limit";
      message.timings = timings;
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => keepingEndInView(() => fillAnswer(article, message)));
    }
  } catch (error) {
    message.note = running.signal.aborted ? "stopped" : "failed";
    if (!running.signal.aborted) showError(error);
  }
  setRunning(null);
  keepingEndInView(() => {
    fillAnswer(article, message);
    article.classList.remove("writing");
    article.querySelector(".figures").replaceWith(figures(message));
  });
  save();
}

async function showModel() {
  try {
    byId("model").textContent = await modelName(settings().key);
    showError(null);
  } catch (error) {
    showError(error);
  }
}

makeComposer(byId("composer"), byId("prompt"), (content) => {
  byId("prompt").value = "";
  fitHeight(byId("prompt"));
  answer([...messages, { role: "user", content }]);
});
byId("stop").onclick = () => running?.abort();
byId("new").onclick = () => {
  running?.abort();
  messages = [];
  show();
  save();
  byId("prompt").focus();
};
byId("open-settings").onclick = () => byId("settings").showModal();
byId("settings").onclose = () => {
  save();
  showModel();
};
addEventListener("pagehide", save);

restore();
show();
scroller.scrollTop = scroller.scrollHeight;
showModel();
