// What lasts only as long as the tab, in sessionStorage: the API key, the open conversation and its settings.
// Each value is a plain string under a key of its own.

import { addMessage, DEFAULT_SETTINGS, isMessage, newConversation, ROOT } from "./conversation.js";

const PREFIX = "octavo.";
const SINGLE_CHAT = "v1"; // Earlier versions of the page kept one chat here, as {messages, settings}.

/** @type {(name: string) => string} */
export function recall(name) {
  try {
    return sessionStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

/**
 * An empty value removes its key.
 * @type {(values: Record<string, string>) => void}
 */
export function remember(values) {
  try {
    for (const [name, value] of Object.entries(values)) {
      if (value) sessionStorage.setItem(PREFIX + name, value);
      else sessionStorage.removeItem(PREFIX + name);
    }
  } catch {
    // Storage is full or turned off. The values then last until the page is reloaded.
  }
}

/** @type {(valueOf: (name: string) => string) => import("./conversation.js").Settings} */
const settingsFrom = (valueOf) =>
  Object.fromEntries(Object.keys(DEFAULT_SETTINGS).map((name) => [name, valueOf(name)]));

/** @type {() => import("./conversation.js").Settings} */
export const recallSettings = () => settingsFrom(recall);

/**
 * The chat that an earlier version of the page left in this tab, if there is one.
 * @type {() => {conversation?: import("./conversation.js").Conversation, key?: string, damaged?: boolean}}
 */
export function recallSingleChat() {
  if (!recall(SINGLE_CHAT)) return {};
  try {
    const { messages, settings } = JSON.parse(recall(SINGLE_CHAT));
    if (!messages.every(isMessage)) return { damaged: true };
    const conversation = newConversation(settingsFrom((name) => String(settings[name] ?? "")));
    let parent = ROOT;
    for (const message of messages) parent = addMessage(conversation, parent, message).id;
    return { conversation, key: settings.key };
  } catch {
    return { damaged: true };
  }
}

/** @type {() => void} */
export const forgetSingleChat = () => remember({ [SINGLE_CHAT]: "" });
