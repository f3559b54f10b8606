// The list of conversations. On a narrow screen it is a drawer.

import { button, byId, element } from "./dom.js";

/**
 * @typedef {import("./conversation.js").Conversation} Conversation
 * @typedef {object} Actions
 * @property {(conversation: Conversation) => void} open
 * @property {(conversation: Conversation, title: string) => void} rename
 * @property {(id: string) => void} delete
 */

export class Sidebar {
  #shown = ""; // Describes the rows. An equal list is not rebuilt, so that its focus stays.

  /** @param {import("./library.js").Library} library @param {Actions} actions */
  constructor(library, actions) {
    this.library = library;
    this.actions = actions;
    byId("open-sidebar").onclick = () => this.setOpen(true);
    byId("scrim").onclick = () => this.setOpen(false);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.setOpen(false));
  }

  /** @param {boolean} open */
  setOpen(open) {
    document.body.classList.toggle("drawer-open", open);
    byId("open-sidebar").ariaExpanded = open;
    if (open) byId("new").focus();
  }

  /** @param {Conversation} current */
  show(current) {
    const { conversations, unreadable, unsaved } = this.library;
    const listed = [...conversations.values()].sort((a, b) => b.updated - a.updated);
    const rows = listed.map((one) => [one.id, one.title, one === current, unsaved.has(one)]);
    const shown = JSON.stringify([rows, [...unreadable]]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    // A rebuilt list takes the focus from a title that is being typed, so that title is saved first.
    byId("conversations").querySelector("input")?.blur();
    if (shown !== this.#shown) return;
    byId("conversations").replaceChildren(
      ...listed.map((conversation) => this.#row(conversation, conversation === current)),
      ...[...unreadable].map(([id, flaw]) => this.#unreadableRow(id, flaw)));
  }

  /** @param {Conversation} conversation @param {boolean} isCurrent @returns {HTMLElement} */
  #row(conversation, isCurrent) {
    const { id, title } = conversation;
    const row = element("li", { className: isCurrent ? "current" : "" });
    const open = () => this.actions.open(conversation);
    row.append(
      button(title, open, { className: "title", title, ariaCurrent: isCurrent }),
      element("small", { hidden: !this.library.unsaved.has(conversation) }, "not saved"),
      button("", () => this.#rename(row, conversation), { className: "icon rename", ...labelled("Rename") }),
      this.#deleteButton(id, `Delete “${title}” with all of its branches?`));
    return row;
  }

  /** @param {string} id @param {string} flaw @returns {HTMLElement} */
  #unreadableRow(id, flaw) {
    const report = element("span", {}, `A saved conversation is ${flaw}. It is left as it is.`);
    const remove = this.#deleteButton(id, `Delete this conversation, which is ${flaw}?`);
    return element("li", { className: "unreadable" }, report, remove);
  }

  /** @param {string} id @param {string} question @returns {HTMLElement} */
  #deleteButton(id, question) {
    const ask = () => confirm(question) && this.actions.delete(id);
    return button("", ask, { className: "icon delete", ...labelled("Delete") });
  }

  /** @param {HTMLElement} row @param {Conversation} conversation */
  #rename(row, conversation) {
    const controls = [...row.children];
    const input = element("input", { value: conversation.title, maxLength: 200, ariaLabel: "Title" });
    input.onblur = () => {
      input.onblur = null;
      row.replaceChildren(...controls);
      const title = input.value.trim();
      if (title && title !== conversation.title) this.actions.rename(conversation, title);
    };
    input.onkeydown = (event) => {
      if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
      event.stopPropagation();
      if (event.key === "Escape") input.value = "";
      input.blur();
    };
    row.replaceChildren(input);
    input.focus();
    input.select();
  }
}

/** @type {(label: string) => object} */
const labelled = (label) => ({ ariaLabel: label, title: label });
