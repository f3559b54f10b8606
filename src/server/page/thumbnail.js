// Shows one picture.

import { element } from "./dom.js";

/** @type {(url: string | null | undefined) => HTMLElement} A lost one is null, an unread one undefined. */
export function thumbnail(url) {
  if (url) return element("img", { className: "thumbnail", src: url, alt: "Picture", draggable: false });
  const text = url === null ? "This picture is not in the browser's storage, so it is not sent." : "…";
  return element("span", { className: "thumbnail" }, text);
}
