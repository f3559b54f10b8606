// Asks the server for an answer, and writes it into a message as it arrives.

import { chat } from "./client.js";

/** @typedef {import("./conversation.js").Message} Message */
/** @typedef {Map<string, ?string>} Urls */

/** @type {(message: Message, pictureUrls: Urls) => object} */
function asSent({ role, content, reasoning_content, pictures }, pictureUrls) {
  const urls = (pictures ?? []).map((id) => pictureUrls.get(id)).filter(Boolean);
  if (urls.length === 0) return { role, content, reasoning_content };
  const parts = urls.map((url) => ({ type: "image_url", image_url: { url } }));
  return { role, content: content ? [...parts, { type: "text", text: content }] : parts };
}

/** @type {(history: Message[], settings: import("./conversation.js").Settings, urls: Urls) => object} */
export function chatRequest(history, { model, thinking, system, temperature, max_tokens }, pictureUrls) {
  const sent = history.map((message) => asSent(message, pictureUrls));
  return {
    ...(model && { model }),
    messages: system ? [{ role: "system", content: system }, ...sent] : sent,
    temperature: temperature ? Number(temperature) : null,
    max_tokens: max_tokens ? Number(max_tokens) : null,
    ...(thinking && { chat_template_kwargs: { enable_thinking: thinking === "on" } }),
  };
}

/**
 * Resolves to a note on how the answer ended, or to undefined if it is whole.
 * @param {Message} message
 * @param {object} request
 * @param {{key: string, signal: AbortSignal, onChunk: () => void}} options
 * @returns {Promise<string | undefined>}
 */
export async function streamInto(message, request, { key, signal, onChunk }) {
  let note;
  for await (const { choices: [choice], model, timings } of chat(request, key, signal)) {
    for (const part of ["content", "reasoning_content"]) {
      if (choice?.delta[part]) message[part] = (message[part] ?? "") + choice.delta[part];
    }
    if (choice?.finish_reason === "length") note = "cut off at the length limit";
    if (model) message.model = model;
    if (timings) message.timings = timings;
    onChunk();
  }
  return note;
}
