// The saved conversations. Each has a key of its own in localStorage, which all of the browser's tabs share.
// Their pictures are saved after them, in the PictureStore.

import { isAhead, isConversation, mergeMessages, newId, picturesOf } from "./conversation.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

const PREFIX = "octavo.conversation.";
const VERSION = 1;

/**
 * Gives the conversation, or why it cannot be read, or neither if nothing is stored.
 * @type {(id: string) => {stored?: Conversation, flaw?: string}}
 */
function read(id) {
  let text = null;
  try {
    text = localStorage.getItem(PREFIX + id);
    if (text === null) return {};
    const { version, ...stored } = JSON.parse(text);
    if (version === VERSION && isConversation(stored)) return { stored: { ...stored, id } };
    if (version !== VERSION && Number.isInteger(version)) return { flaw: "from another version of Octavo" };
  } catch {
    if (text === null) return {}; // Storage is turned off, which the next write reports.
  }
  return { flaw: "damaged" };
}

/** @type {() => string[]} */
function storedIds() {
  try {
    const keys = Object.keys(localStorage);
    return keys.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** @type {(error: Error) => "full" | "unavailable"} */
const reasonFor = (error) => (error.name === "QuotaExceededError" ? "full" : "unavailable");

/**
 * It searches the stored text, so that an entry that cannot be read keeps its pictures too.
 * @type {(picture: string) => boolean}
 */
const isMentioned = (picture) =>
  storedIds().some((id) => localStorage.getItem(PREFIX + id)?.includes(picture));

export class Library {
  /** @type {Map<string, Conversation>} */
  conversations = new Map();
  /** @type {Map<string, string>} The stored entries that cannot be read, each with the reason. */
  unreadable = new Map();
  /** @type {Map<Conversation, "full" | "unavailable">} Those that are newer here than in storage, and why. */
  unsaved = new Map();
  /** @type {Map<Conversation, Promise>} Those whose pictures are being saved, with the latest attempt. */
  #saving = new Map();

  /**
   * @param {import("./picture-store.js").PictureStore} pictures
   * @param {(id: string) => void} onOtherTab Is called after another tab has changed a conversation.
   * @param {() => void} onPicturesSaved Is called after an attempt, which may have changed `unsaved`.
   */
  constructor(pictures, onOtherTab, onPicturesSaved) {
    this.pictures = pictures;
    this.onPicturesSaved = onPicturesSaved;
    for (const id of storedIds()) this.#load(id);
    addEventListener("storage", ({ key }) => {
      // No key means that all of storage was cleared.
      const ids = key === null ? [...this.conversations.keys(), ...this.unreadable.keys()] : [];
      if (key?.startsWith(PREFIX)) ids.push(key.slice(PREFIX.length));
      for (const id of ids) {
        this.#load(id);
        onOtherTab(id);
      }
    });
  }

  /**
   * Makes a change on top of what other tabs have saved, and saves the result.
   * @template T @param {Conversation} conversation @param {() => T} [change] @returns {T}
   */
  update(conversation, change) {
    const { stored, flaw } = read(conversation.id);
    if (stored) this.#takeIn(conversation, stored);
    if (flaw) {
      // The stored entry stays as it is, and the conversation goes on under another key.
      this.unreadable.set(conversation.id, flaw);
      this.conversations.delete(conversation.id);
      conversation.id = newId();
    }
    const result = change?.();
    if (conversation.messages.length > 0) this.#write(conversation);
    return result;
  }

  /** Deletes a conversation or an unreadable entry, and gives its room to the unsaved. @param {string} id */
  delete(id) {
    this.unsaved.delete(this.conversations.get(id));
    this.#saving.delete(this.conversations.get(id));
    this.conversations.delete(id);
    this.unreadable.delete(id);
    if (storedIds().includes(id)) localStorage.removeItem(PREFIX + id);
    // If this fails, the next deletion takes these pictures along.
    this.pictures.keepOnly(isMentioned).catch(() => {});
    for (const conversation of [...this.unsaved.keys()]) this.update(conversation);
  }

  /** @returns {boolean} Whether closing the tab would lose something. */
  isAtRisk() {
    return this.unsaved.size > 0 || this.#saving.size > 0;
  }

  /** @returns {string} What the reader has to know about unsaved conversations, or "". */
  warning() {
    if (this.unsaved.size === 0) return "";
    const risk = "Unsaved messages and pictures stay here until you close or reload this tab.";
    return [...this.unsaved.values()].includes("full")
      ? `The browser's storage is full. ${risk} Delete a conversation to make room.`
      : `The browser does not let this page save conversations. ${risk}`;
  }

  /** @param {string} id */
  #load(id) {
    const { stored, flaw } = read(id);
    const known = this.conversations.get(id);
    if (flaw) this.unreadable.set(id, flaw);
    else this.unreadable.delete(id);
    if (!stored) {
      if (!this.unsaved.has(known)) this.conversations.delete(id);
    } else if (!known) {
      this.conversations.set(id, stored);
    } else {
      this.#takeIn(known, stored);
      // localStorage has no lock, so a tab that wrote at the same moment may have undone a save.
      if (isAhead(known, stored)) this.#write(known);
    }
  }

  /** @param {Conversation} conversation @param {Conversation} stored */
  #takeIn(conversation, stored) {
    mergeMessages(conversation, stored);
    if (this.unsaved.has(conversation)) return;
    conversation.title = stored.title;
    conversation.settings = stored.settings;
  }

  /** @param {Conversation} conversation */
  #write(conversation) {
    const { id, ...fields } = conversation;
    this.conversations.set(id, conversation);
    this.#saving.delete(conversation);
    try {
      localStorage.setItem(PREFIX + id, JSON.stringify({ version: VERSION, ...fields }));
    } catch (error) {
      this.unsaved.set(conversation, reasonFor(error));
      return;
    }
    if (picturesOf(conversation.messages).length > 0) this.#writePictures(conversation);
    else this.unsaved.delete(conversation);
  }

  /** @param {Conversation} conversation */
  async #writePictures(conversation) {
    const attempt = this.pictures.save(picturesOf(conversation.messages)).catch(reasonFor);
    this.#saving.set(conversation, attempt);
    const failure = await attempt;
    if (this.#saving.get(conversation) !== attempt) return;
    this.#saving.delete(conversation);
    if (failure) this.unsaved.set(conversation, failure);
    else this.unsaved.delete(conversation);
    this.onPicturesSaved();
  }
}
