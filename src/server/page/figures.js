// The line under an answer: its model, its statistics, and why it is not whole.

import { element } from "./dom.js";

/** @type {(message: Partial<import("./conversation.js").Message>) => HTMLElement} */
export function figures({ model, timings, note }) {
  const node = element("div", { className: "figures" });
  const add = (text, title) => node.append(element("span", { title }, text));
  if (timings) {
    const reused = element("span");
    reused.style.width = `${(100 * timings.cache_n) / (timings.cache_n + timings.prompt_n)}%`;
    const title = "The share of the prompt that was reused";
    node.append(element("span", { className: "share", title }, reused));
    add(`${timings.cache_n} reused`, "Prompt tokens that were in the cache");
    const milliseconds = Math.round(timings.prompt_ms);
    add(`${timings.prompt_n} computed`, `Prompt tokens that were new; they took ${milliseconds} ms`);
    add(`${timings.predicted_n} written`, "Tokens of the answer");
    add(`${timings.draft_n_accepted} drafted`, "Tokens of the answer that were guessed ahead");
    add(`${timings.predicted_per_second.toFixed(1)} tokens/s`, "The speed after the first token");
  }
  if (note) add(note, "");
  const part = (className, text, title) => (text ? element("span", { className, title }, text) : []);
  return element("div", { className: "about" },
    part("author", model, "The model that wrote this answer"),
    node,
    part("cache-miss", timings?.cache_miss, "Why the cache missed"));
}
