// The ways in which files reach the page: pasting, dropping and the file picker.

/** @typedef {(files: File[]) => void} OnFiles */

/** @type {(target: HTMLElement, onFiles: OnFiles) => void} */
export function takePastedFiles(target, onFiles) {
  target.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // Office programs put a picture of the copied text beside it, but the text is what is meant.
    const isRichText = types.includes("text/plain") && types.includes("text/html");
    if (files.length === 0 || isRichText) return;
    event.preventDefault();
    onFiles([...files]);
  });
}

/** @type {(onFiles: OnFiles) => void} */
export function takeDroppedFiles(onFiles) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault(); // The browser would leave the page to show the file.
    onFiles([...event.dataTransfer.files]);
  });
}

/** @type {(opener: HTMLElement, input: HTMLInputElement, onFiles: OnFiles) => void} */
export function takePickedFiles(opener, input, onFiles) {
  opener.onclick = () => input.click();
  input.onchange = () => {
    onFiles([...input.files]);
    input.value = ""; // Otherwise the same file could not be picked again.
  };
}
