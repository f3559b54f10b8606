// A form in which a message is written.

/** @type {(textarea: HTMLTextAreaElement) => void} */
export function fitHeight(textarea) {
  textarea.style.height = "auto";
  textarea.style.height = `${textarea.scrollHeight}px`;
}

/** @type {(form: HTMLFormElement, textarea: HTMLTextAreaElement, onText: (text: string) => void) => void} */
export function makeComposer(form, textarea, onText) {
  textarea.oninput = () => fitHeight(textarea);
  textarea.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (textarea.value.trim()) onText(textarea.value);
  };
}
