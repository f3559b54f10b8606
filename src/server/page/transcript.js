// Shows one branch of the open conversation.

import { fitHeight, makeComposer } from "./composer.js";
import { childrenOf, shownBranch } from "./conversation.js";
import { button, byId, element, tell, updateChildren } from "./dom.js";
import { figures } from "./figures.js";
import { markdown } from "./markdown.js";
import { thumbnail } from "./thumbnail.js";
import { Tray } from "./tray.js";

/**
 * @typedef {import("./conversation.js").Message} Message
 * @typedef {{message: Message, loading: boolean}} Writing An answer in progress, whose model may be loading.
 * @typedef {object} Actions
 * @property {(message: Message) => void} choose
 * @property {(message: Message, draft: import("./composer.js").Draft) => void} edit
 * @property {(message: Message) => void} regenerate
 */

const FOLLOW_DISTANCE = 60; // Within this many pixels of the end, the page scrolls with a growing answer.
const scroller = document.querySelector("main");

export class Transcript {
  /**
   * The articles on the page. They are kept, and with them an open editor and unfolded thinking.
   * @type {Map<Message, {article: HTMLElement, state: string}>}
   */
  #views = new Map();

  /** @param {Actions} actions @param {import("./tray.js").Surroundings} surroundings */
  constructor(actions, surroundings) {
    this.surroundings = surroundings;
    this.actions = actions;
  }

  /**
   * Keeps the end in view, unless the reader has scrolled away from it.
   * @param {import("./conversation.js").Conversation} conversation @param {Writing} [writing]
   */
  show(conversation, writing) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < FOLLOW_DISTANCE;
    const branch = shownBranch(conversation);
    const shown = new Set(branch);
    for (const [message, { article }] of this.#views) {
      if (shown.has(message)) continue;
      article.remove();
      this.#views.delete(message);
    }
    // Branches differ from some message on, so new articles always belong at the end.
    for (const message of branch) {
      const view = this.#views.get(message) ?? this.#append(message);
      const siblings = childrenOf(conversation, message.parent);
      const progress = writing?.message === message ? writing : null;
      const { content, reasoning_content, model, note } = message;
      const lengths = [content, reasoning_content, siblings].map((part) => part?.length);
      const pictureStates = this.#urlsOf(message).map((url) => typeof url);
      const state = [lengths, pictureStates, model, note, progress?.loading].join();
      if (view.state !== state) this.#fill(view.article, message, siblings, progress);
      view.state = state;
    }
    byId("welcome").hidden = branch.length > 0;
    if (atEnd) this.scrollToEnd();
  }

  scrollToEnd() {
    scroller.scrollTop = scroller.scrollHeight;
  }

  /** @param {Message} message @returns {(string | null | undefined)[]} */
  #urlsOf({ pictures = [] }) {
    return pictures.map((id) => this.surroundings.pictures.urls.get(id));
  }

  /** @param {Message} message @returns {{article: HTMLElement, state: string}} */
  #append(message) {
    const article = element("article", { className: message.role });
    if (message.role === "assistant") {
      article.append(element("details", {}, element("summary", {}, "Thinking"), element("div")));
    }
    if (message.pictures) article.append(element("div", { className: "pictures" }));
    article.append(element("div", { className: "text" }), element("div", { className: "below" }));
    byId("messages").append(article);
    return this.#views.set(message, { article, state: "" }).get(message);
  }

  /**
   * @param {HTMLElement} article @param {Message} message
   * @param {Message[]} siblings @param {?Writing} writing
   */
  #fill(article, message, siblings, writing) {
    const [text, below] = [article.querySelector(".text"), article.querySelector(".below")];
    const controls = element("div", { className: "controls" }, this.#branchSwitch(message, siblings));
    if (message.role === "user") {
      article.querySelector(".pictures")?.replaceChildren(...this.#urlsOf(message).map(thumbnail));
      text.textContent = message.content;
      controls.append(button("Edit", () => this.#edit(article, message)));
      below.replaceChildren(controls);
      return;
    }
    const thinking = article.querySelector("details");
    thinking.hidden = !message.reasoning_content;
    tell(thinking.lastChild, message.reasoning_content ?? "");
    updateChildren(text, markdown(message.content));
    article.classList.toggle("writing", Boolean(writing));
    const { clipboard } = navigator;
    if (clipboard) controls.append(button("Copy", () => clipboard.writeText(message.content)));
    controls.append(button("Regenerate", () => this.actions.regenerate(message)));
    const note = writing?.loading ? "Loading the model, which can take a while…" : "";
    below.replaceChildren(figures(writing ? { model: message.model, note } : message), controls);
  }

  /** @param {Message} message @param {Message[]} siblings @returns {HTMLElement[]} */
  #branchSwitch(message, siblings) {
    if (siblings.length < 2) return [];
    const place = siblings.indexOf(message);
    const step = (sign, ariaLabel, sibling) =>
      button(sign, () => this.#switchTo(sibling, ariaLabel), { ariaLabel, disabled: !sibling });
    return [element("span", { className: "branches" },
      step("‹", "Previous branch", siblings[place - 1]),
      `${place + 1}/${siblings.length}`,
      step("›", "Next branch", siblings[place + 1]))];
  }

  /**
   * The pressed button goes with its article, so the focus moves to the new one's.
   * @param {Message} sibling @param {string} label
   */
  #switchTo(sibling, label) {
    this.actions.choose(sibling);
    const buttons = [...this.#views.get(sibling).article.querySelectorAll(".branches button:enabled")];
    (buttons.find(({ ariaLabel }) => ariaLabel === label) ?? buttons[0]).focus();
  }

  /** @param {HTMLElement} article @param {Message} message */
  #edit(article, message) {
    const textarea = element("textarea", { value: message.content, rows: 1, ariaLabel: "Edited message" });
    const form = element("form", { className: "editor" }, textarea, button("Cancel", () => form.remove()));
    form.append(element("button", { className: "primary" }, "Save and send"));
    const tray = new Tray(this.surroundings, message.pictures);
    makeComposer(form, textarea, tray, (draft) => this.actions.edit(message, draft));
    article.prepend(form);
    fitHeight(textarea);
    textarea.focus();
  }
}
