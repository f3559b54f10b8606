// Holds the page's state, and connects its parts.

import { chatRequest, streamInto } from "./answer.js";
import { fitHeight, makeComposer } from "./composer.js";
import {
  addMessage, ancestorsOf, newConversation, picturesOf, ROOT, shownBranch, UNFINISHED,
} from "./conversation.js";
import { byId, tell } from "./dom.js";
import { takeDroppedFiles, takePickedFiles } from "./file-sources.js";
import { Library } from "./library.js";
import { ModelPicker } from "./picker.js";
import { PictureStore } from "./picture-store.js";
import { Sidebar } from "./sidebar.js";
import { forgetSingleChat, recall, recallSettings, recallSingleChat, remember } from "./tab.js";
import { Transcript } from "./transcript.js";
import { Tray } from "./tray.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

const SAVE_INTERVAL = 2000; // An answer in progress is saved after this many milliseconds.
const DIALOG_SETTINGS = ["system", "temperature", "max_tokens"];
const fields = document.querySelector("#settings form").elements;

const pictures = new PictureStore();
const library = new Library(pictures, onOtherTab, show);
const picker = new ModelPicker((model) => {
  showError(null); // It may have asked for another model.
  configure({ model });
});
const sidebar = new Sidebar(library, {
  open,
  rename: (conversation, title) => change(conversation, () => (conversation.title = title)),
  delete: deleteConversation,
});
/** @type {import("./tray.js").Surroundings} */
const surroundings = {
  pictures,
  refusal: () => picker.pictureRefusal(current.settings.model),
  report: (problem) => tell(byId("error"), problem),
};
const tray = new Tray(surroundings);
const transcript = new Transcript({
  choose: ({ id, parent }) => change(current, () => (current.chosen[parent] = id)),
  edit: ({ parent }, draft) => running.has(current) || ask(parent, draft),
  regenerate: ({ parent }) => running.has(current) || answer(current, parent),
}, surroundings);

/** @type {Map<Conversation, import("./transcript.js").Writing & {controller: AbortController}>} */
const running = new Map();
const singleChat = recallSingleChat();
let key = recall("key") || (singleChat.key ?? "");
let current =
  singleChat.conversation ?? library.conversations.get(recall("open")) ?? newConversation(recallSettings());
let lastOpen = recall("open"); // What this tab showed before the reload. It is reported if it cannot be read.

/** @type {() => string} */
function storageNotice() {
  const isGone = current.messages.length > 0 && !library.conversations.has(current.id);
  const flaw = library.unreadable.get(current.messages.length > 0 ? current.id : lastOpen);
  if (library.warning()) return library.warning();
  if (flaw) return `The saved copy of this tab's conversation is ${flaw}. It is left as it is.`;
  if (isGone) return "This conversation was deleted in another tab. It is saved again if you go on with it.";
  return singleChat.damaged ? "This tab's earlier chat is damaged. It is left as it is." : "";
}

function show() {
  const busy = running.has(current);
  tell(byId("storage-notice"), storageNotice());
  picker.show(current.settings.model);
  byId("thinking").value = current.settings.thinking;
  byId("attach").hidden = Boolean(surroundings.refusal());
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  document.body.classList.toggle("busy", busy);
  document.title = current.title ? `${current.title} – Octavo` : "Octavo";
  transcript.show(current, running.get(current));
  sidebar.show(current);
  // Those of every branch, so that all can be saved again if another tab deletes the conversation.
  pictures.load(picturesOf(current.messages)).then((changed) => changed && show());
  remember({ key, open: current.id, ...current.settings });
  if (singleChat.conversation && !library.unsaved.has(singleChat.conversation)) forgetSingleChat();
}

function showError(error) {
  const texts = { 401: "This server needs its API key. Enter it under Settings." };
  const unreachable =
    error instanceof TypeError && "The server cannot be reached. Is octavo serve still running?";
  tell(byId("error"), error ? (texts[error.status] ?? (unreachable || error.message)) : "");
}

/** @type {<T>(conversation: Conversation, edit?: () => T) => T} */
function change(conversation, edit) {
  const result = library.update(conversation, edit);
  show();
  return result;
}

/** @type {(settings: Partial<import("./conversation.js").Settings>) => void} */
function configure(settings) {
  change(current, () => Object.assign(current.settings, settings));
}

/** @type {(conversation: Conversation) => void} */
function open(conversation) {
  current = conversation;
  lastOpen = "";
  if (picker.models) showError(null);
  sidebar.setOpen(false);
  show();
  transcript.scrollToEnd();
}

/**
 * A new conversation starts with the settings of the one before, but not with a model that is gone.
 * @type {() => Conversation}
 */
function nextConversation() {
  return newConversation({ ...current.settings, model: picker.resolve(current.settings.model) });
}

/** @type {(id: string) => void} */
function deleteConversation(id) {
  const conversation = library.conversations.get(id);
  running.get(conversation)?.controller.abort();
  running.delete(conversation);
  library.delete(id);
  if (conversation === current) current = nextConversation();
  show();
}

/** @type {(id: string) => void} */
function onOtherTab(id) {
  // A conversation that was deleted and then saved again comes back as another object. The one in use stays.
  const inUse = [current, ...running.keys()].find((conversation) => conversation.id === id);
  const listed = library.conversations.get(id);
  if (inUse && listed && listed !== inUse) library.update(inUse);
  show();
}

/** @type {(parent: string, draft: import("./composer.js").Draft) => void} */
function ask(parent, draft) {
  answer(current, library.update(current, () => addMessage(current, parent, { role: "user", ...draft })).id);
}

/** @type {(files: File[]) => void} */
function attach(files) {
  tray.add(files);
  byId("prompt").focus();
}

/**
 * Adds an answer under `parent`. It goes on while another conversation is open.
 * @type {(conversation: Conversation, parent: string) => Promise<void>}
 */
async function answer(conversation, parent) {
  const blank = { role: "assistant", content: "", note: UNFINISHED };
  const message = library.update(conversation, () => addMessage(conversation, parent, blank));
  const writing = { message, loading: false, controller: new AbortController() };
  running.set(conversation, writing);
  showError(null);
  show();
  transcript.scrollToEnd();
  const saver = setInterval(() => running.has(conversation) && change(conversation), SAVE_INTERVAL);
  const note = await write(conversation, writing).catch((error) => {
    if (writing.controller.signal.aborted) return "stopped";
    showError(error);
    return message.content || message.reasoning_content ? UNFINISHED : "failed";
  });
  clearInterval(saver);
  // A conversation that was deleted meanwhile must not be saved again.
  if (running.delete(conversation)) change(conversation, () => (message.note = note));
  // The answer may have loaded one model and unloaded another, or have failed because its model is gone.
  picker.refresh(key).then(show, () => {});
}

/** @type {(conversation: Conversation, writing: object) => Promise<string | undefined>} */
async function write(conversation, writing) {
  const { message, controller: { signal } } = writing;
  if (!picker.models?.length) await picker.refresh(key);
  const history = ancestorsOf(conversation, message);
  await pictures.load(picturesOf(history));
  signal.throwIfAborted();
  const model = picker.resolve(conversation.settings.model);
  if (!model) throw new Error("There is no model to answer.");
  writing.loading = picker.isUnloaded(model);
  change(conversation, () => (conversation.settings.model = message.model = model));
  let frame = 0;
  const onChunk = () => {
    if (message.content || message.reasoning_content) writing.loading = false;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => transcript.show(current, running.get(current)));
  };
  const request = chatRequest(history, conversation.settings, pictures.urls);
  return streamInto(message, request, { key, signal, onChunk });
}

/** @type {() => Promise<void>} */
function loadModels() {
  return picker.refresh(key).then(() => showError(null), showError).then(show);
}

makeComposer(byId("composer"), byId("prompt"), tray, (draft) => {
  if (running.has(current)) return;
  byId("prompt").value = "";
  fitHeight(byId("prompt"));
  tray.clear();
  ask(shownBranch(current).at(-1)?.id ?? ROOT, draft);
});
takeDroppedFiles(attach);
takePickedFiles(byId("attach"), byId("files"), attach);
byId("stop").onclick = () => running.get(current)?.controller.abort();
byId("thinking").onchange = () => configure({ thinking: byId("thinking").value });
byId("new").onclick = () => {
  open(nextConversation());
  byId("prompt").focus();
};
byId("open-settings").onclick = () => {
  for (const name of DIALOG_SETTINGS) fields[name].value = current.settings[name];
  fields.key.value = key;
  byId("settings").showModal();
};
// The dialog's close event comes late, so each value is taken as soon as it is entered.
for (const name of DIALOG_SETTINGS) fields[name].oninput = () => configure({ [name]: fields[name].value });
fields.key.oninput = () => remember({ key: (key = fields.key.value) });
byId("settings").onclose = loadModels;
addEventListener("pagehide", () => running.forEach((_, conversation) => change(conversation)));
addEventListener("beforeunload", (event) => library.isAtRisk() && event.preventDefault());

if (singleChat.conversation) library.update(current);
show();
transcript.scrollToEnd();
loadModels();
