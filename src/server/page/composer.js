// A form in which a message is written.

import { takePastedFiles } from "./file-sources.js";

/** @typedef {Pick<import("./conversation.js").Message, "content" | "pictures">} Draft */

/** @type {(textarea: HTMLTextAreaElement) => void} */
export function fitHeight(textarea) {
  textarea.style.height = "auto";
  textarea.style.height = `${textarea.scrollHeight}px`;
}

/**
 * @param {HTMLFormElement} form @param {HTMLTextAreaElement} textarea
 * @param {import("./tray.js").Tray} tray @param {(draft: Draft) => void} onDraft
 */
export function makeComposer(form, textarea, tray, onDraft) {
  form.prepend(tray.node);
  takePastedFiles(form, (files) => tray.add(files));
  textarea.oninput = () => fitHeight(textarea);
  textarea.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    // An editor may be closed while its pictures are read.
    if (!(await tray.isReadyToSend()) || !form.isConnected) return;
    const content = textarea.value.trim() ? textarea.value : "";
    if (tray.ids.length > 0) onDraft({ content, pictures: tray.ids });
    else if (content) onDraft({ content });
  };
}
