// A conversation is a tree of messages. Editing or regenerating adds a sibling, and nothing is ever removed.

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} parent The id of the message before it, or ROOT.
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {string[]} [pictures] The ids of a user's pictures in the PictureStore.
 * @property {string} [reasoning_content]
 * @property {string} [model] The model that wrote an answer.
 * @property {object} [timings] An answer's statistics, as the server sent them.
 * @property {string} [note] Why an answer is not whole.
 *
 * @typedef {Record<string, string>} Settings It has the keys of DEFAULT_SETTINGS. Empty means the default.
 *
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} title
 * @property {number} updated When the latest message was added, in milliseconds since 1970.
 * @property {Settings} settings
 * @property {Message[]} messages A parent comes before its children.
 * @property {Record<string, string>} chosen The child that is shown under each parent.
 */

export const ROOT = "root";
// This is the note of an answer while it is written. It stays if the answer breaks off.
export const UNFINISHED = "unfinished";
export const DEFAULT_SETTINGS = { model: "", thinking: "", system: "", temperature: "", max_tokens: "" };
const TITLE_LENGTH = 60;
const ID = /^[0-9a-f]+$/;
const TIMINGS =
  ["cache_n", "prompt_n", "prompt_ms", "predicted_n", "draft_n_accepted", "predicted_per_second"];

/**
 * crypto.randomUUID is missing from a page that another machine serves over plain HTTP.
 * @type {() => string}
 */
export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

/** @type {(settings: Settings) => Conversation} */
export const newConversation = (settings) =>
  ({ id: newId(), title: "", updated: Date.now(), settings: { ...settings }, messages: [], chosen: {} });

/**
 * Adds a message under `parent`, and shows its branch.
 * @type {(conversation: Conversation, parent: string, fields: Partial<Message>) => Message}
 */
export function addMessage(conversation, parent, fields) {
  const message = { ...fields, id: newId(), parent };
  conversation.messages.push(message);
  conversation.chosen[parent] = message.id;
  conversation.updated = Date.now();
  conversation.title ||= [...message.content.trim().replace(/\s+/g, " ")].slice(0, TITLE_LENGTH).join("");
  if (message.pictures) conversation.title ||= "Picture";
  return message;
}

/** @type {(messages: Message[]) => string[]} */
export const picturesOf = (messages) => [...new Set(messages.flatMap(({ pictures }) => pictures ?? []))];

/** @type {(conversation: Conversation, parent: string) => Message[]} */
export const childrenOf = (conversation, parent) =>
  conversation.messages.filter((message) => message.parent === parent);

/** @type {(conversation: Conversation) => Message[]} */
export function shownBranch(conversation) {
  const branch = [];
  for (let parent = ROOT, children; (children = childrenOf(conversation, parent)).length > 0; ) {
    branch.push(children.find(({ id }) => id === conversation.chosen[parent]) ?? children.at(-1));
    parent = branch.at(-1).id;
  }
  return branch;
}

/**
 * The messages that lead to this one.
 * @type {(conversation: Conversation, message: Message) => Message[]}
 */
export function ancestorsOf(conversation, message) {
  const messages = new Map(conversation.messages.map((one) => [one.id, one]));
  const ancestors = [];
  for (let one = message; (one = messages.get(one.parent)); ) ancestors.push(one);
  return ancestors.reverse();
}

/** @type {(message: Message) => number} */
const lengthOf = (message) => message.content.length + (message.reasoning_content?.length ?? 0);

/**
 * Takes in the messages that another tab has written. The branch that is shown here stays.
 * @type {(conversation: Conversation, other: Conversation) => void}
 */
export function mergeMessages(conversation, other) {
  const known = new Map(conversation.messages.map((message) => [message.id, message]));
  for (const message of other.messages) {
    const own = known.get(message.id);
    if (!own) conversation.messages.push(message);
    else if (own.note === UNFINISHED && lengthOf(message) >= lengthOf(own)) {
      Object.assign(own, { note: undefined }, message);
    }
  }
  conversation.chosen = { ...other.chosen, ...conversation.chosen };
  conversation.updated = Math.max(conversation.updated, other.updated);
}

/**
 * Whether a merged conversation has a message, or the end of an answer, that `other` lacks.
 * @type {(conversation: Conversation, other: Conversation) => boolean}
 */
export function isAhead(conversation, other) {
  const ended = ({ messages }) => messages.filter(({ note }) => note !== UNFINISHED).length;
  return conversation.messages.length > other.messages.length || ended(conversation) > ended(other);
}

/** @type {(value: unknown) => boolean} */
const isText = (value) => typeof value === "string";

/** @type {(value: any) => boolean} */
export const isMessage = (value) =>
  ["user", "assistant"].includes(value?.role) &&
  isText(value.content) &&
  (value.pictures === undefined || (Array.isArray(value.pictures) && value.pictures.every(isText))) &&
  [value.reasoning_content, value.model, value.note].every((text) => isText(text ?? "")) &&
  (!value.timings || TIMINGS.every((name) => Number.isFinite(value.timings[name])));

/**
 * Whether stored data has the shape that the page relies on. It rules out a cycle, too.
 * @type {(value: any) => boolean}
 */
export function isConversation(value) {
  const seen = new Set([ROOT]);
  const fitsTree = ({ id, parent }) =>
    isText(id) && ID.test(id) && seen.has(parent) && !seen.has(id) && seen.add(id);
  return isText(value.title) &&
    Number.isFinite(value.updated) &&
    Object.keys(DEFAULT_SETTINGS).every((name) => isText(value.settings?.[name])) &&
    value.chosen instanceof Object &&
    Array.isArray(value.messages) &&
    value.messages.every((message) => isMessage(message) && fitsTree(message));
}
