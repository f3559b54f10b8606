// The pictures of a message that is being written.

import { button, element } from "./dom.js";
import { readPicture } from "./picture-file.js";
import { thumbnail } from "./thumbnail.js";

/**
 * @typedef {object} Surroundings
 * @property {import("./picture-store.js").PictureStore} pictures
 * @property {() => string} refusal Why the chosen model takes no picture, or "".
 * @property {(problem: string) => void} report Shows a problem. "" takes it away.
 */

export class Tray {
  node = element("div", { className: "tray", role: "group", ariaLabel: "Attached pictures" });
  /** @type {Map<HTMLElement, ?string>} Each item's picture, which is null while its file is read. */
  #items = new Map();
  /** @type {?Promise<string[]>} The files that are being read. It resolves to the names of the unreadable. */
  #reading = null;

  /** @param {Surroundings} surroundings @param {string[]} ids */
  constructor(surroundings, ids = []) {
    this.surroundings = surroundings;
    for (const id of ids) this.#fill(this.#append(), id);
  }

  /** @returns {string[]} */
  get ids() {
    return [...this.#items.values()].filter(Boolean);
  }

  /** @param {File[]} files */
  add(files) {
    const { refusal, report } = this.surroundings;
    report(refusal());
    if (refusal()) return;
    const reading = this.#readAfter(this.#reading, files.map((file) => [file, this.#append()]));
    this.#reading = reading;
    reading.then((unreadable) => {
      if (this.#reading !== reading) return;
      this.#reading = null;
      if (unreadable.length === 0) return;
      const names = unreadable.join(", ");
      report(`This browser cannot read ${names} as a picture. Use a JPEG, PNG or WebP file.`);
    });
  }

  /** Waits for the files. @returns {Promise<boolean>} False if the writer has a problem to look at first. */
  async isReadyToSend() {
    while (this.#reading) if ((await this.#reading).length > 0) return false;
    const refusal = this.ids.length > 0 && this.surroundings.refusal();
    if (refusal) this.surroundings.report(`${refusal} Or remove the pictures from this message.`);
    return !refusal;
  }

  clear() {
    this.#items.clear();
    this.node.replaceChildren();
  }

  /**
   * Reads one file at a time, since a decoded photograph is large.
   * @param {?Promise<string[]>} earlier @param {[File, HTMLElement][]} files @returns {Promise<string[]>}
   */
  async #readAfter(earlier, files) {
    const unreadable = [...((await earlier) ?? [])];
    for (const [file, item] of files) {
      const url = await readPicture(file).catch(() => null);
      if (!this.#items.has(item)) continue;
      if (url) {
        this.#fill(item, this.surroundings.pictures.add(url));
      } else {
        this.#remove(item);
        unreadable.push(`“${file.name}”`);
      }
    }
    return unreadable;
  }

  /** @returns {HTMLElement} */
  #append() {
    const item = element("div", {}, thumbnail());
    const remove = () => {
      this.#remove(item);
      this.node.parentElement.querySelector("textarea").focus();
    };
    item.append(button("✕", remove, { ariaLabel: "Remove picture", title: "Remove picture" }));
    this.#items.set(item, null);
    this.node.append(item);
    return item;
  }

  /** @param {HTMLElement} item @param {string} id */
  #fill(item, id) {
    this.#items.set(item, id);
    item.firstChild.replaceWith(thumbnail(this.surroundings.pictures.urls.get(id)));
  }

  /** @param {HTMLElement} item */
  #remove(item) {
    this.#items.delete(item);
    item.remove();
  }
}
