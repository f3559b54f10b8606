// The server's models, and the control in the header that chooses among them.

import { listModels } from "./client.js";
import { byId, element, tell, updateChildren } from "./dom.js";

export class ModelPicker {
  /** @type {?import("./client.js").ModelCard[]} It is null until the server has answered. */
  models = null;

  /** @param {(model: string) => void} onChoice */
  constructor(onChoice) {
    byId("models").onchange = () => onChoice(byId("models").value);
  }

  /** @param {string} key */
  async refresh(key) {
    this.models = (await listModels(key)).filter(({ generates }) => generates !== false);
  }

  /**
   * The wanted model if the server has it. Otherwise a loaded one is best, since it answers at once.
   * @param {string} wanted @returns {string} It is empty if the server has no model.
   */
  resolve(wanted) {
    if (!this.models) return wanted;
    const ids = this.models.map(({ id }) => id);
    return ids.includes(wanted) ? wanted : (ids.find((id) => !this.isUnloaded(id)) ?? ids[0] ?? "");
  }

  /** @param {string} model @returns {boolean} */
  isUnloaded(model) {
    return Boolean(this.models?.some(({ id, status }) => id === model && status === "unloaded"));
  }

  /** @param {string} wanted @returns {string} Why the model that will answer takes no picture, or "". */
  pictureRefusal(wanted) {
    const model = this.resolve(wanted);
    const card = this.models?.find(({ id }) => id === model);
    if (!card) return "There is no model to look at a picture.";
    return card.sees ? "" : `${model} cannot see pictures. Choose a model that can.`;
  }

  /** @param {string} wanted The model that the open conversation remembers. */
  show(wanted) {
    if (!this.models) return;
    const model = this.resolve(wanted);
    const several = this.models.length > 1;
    const option = ({ id }) =>
      element("option", { value: id }, this.isUnloaded(id) ? `${id} (not loaded)` : id);
    updateChildren(byId("models"), this.models.map(option));
    Object.assign(byId("models"), { value: model, hidden: !several });
    tell(byId("model"), several ? "" : model || "No model");
    const gone = wanted && wanted !== model;
    const notice = gone ? `This server no longer has ${wanted}. The next answer comes from ${model}.` : "";
    tell(byId("model-notice"), model ? notice : "This server has no model to chat with.");
  }
}
