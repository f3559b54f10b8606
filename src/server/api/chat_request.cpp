#include "server/api/chat_request.h"

namespace octavo::server::api {

void ChatRequest::add_defaults(const Settings& settings) {
  if (settings.system && chat::leading_system_messages(chat.messages) == 0)
    chat.messages.insert(chat.messages.begin(), {"system", *settings.system});
  if (settings.thinking.is_enabled) variables.emplace("enable_thinking", *settings.thinking.is_enabled);
}

chat::HistoryRepair ChatRequest::repair(Body& body, const Model& model) {
  chat.pictures = body.pictures;
  // Each message takes a token at least, so this refuses a vast history before anything is rendered.
  if (chat.messages.size() > model.prompt_limit()) model.within(std::nullopt, model.prompt_limit());
  chat::HistoryRepair done = repair_history(model.format);
  for (const chat::HistoryEdit& edit : done.edits()) body.note_changed(edit.name);
  return done;
}

void ChatRequest::prepare(Task& task, Body& body, const Model& model) {
  add_defaults(model.settings);
  const std::span<const Message> leading =
      std::span(chat.messages).first(chat::leading_system_messages(chat.messages));
  std::vector<Message> system(leading.begin(), leading.end());
  const chat::HistoryRepair repaired = repair(body, model);
  const std::span<const Token> prompt = task.prompts.emplace_back(
      model.within(encode_within(model.format, model.prompt_limit()), model.prompt_limit()));
  task.options.thinking_budget = thinking_budget ? thinking_budget : model.settings.thinking.budget;
  if (thinking_budget && *thinking_budget < 0) task.options.thinking_budget.reset();
  task.syntax = prepare_answer(model.format, prompt, task.options);
  model.check_length(prompt);
  task.one_call = !parallel_calls;
  task.hides_thinking = hides_thinking.value_or(model.settings.thinking.is_hidden);
  task.client_tools = client_tools;
  task.options.shared_tokens = count_shared_tokens(model.format, std::move(system), repaired, prompt);
}

std::vector<Token> ChatRequest::tokenize(Body& body, const Model& model) {
  add_defaults(model.settings);
  repair(body, model);
  return model.within(encode_within(model.format, model.request_limit()), model.request_limit());
}

void read_format(const Field& format, const Field& schema, ChatRequest& conversation) {
  if (!format) return;
  format.accept_unused({"name", "strict"});  // The schema is always enforced.
  const std::string& type = format["type"].one_of({"text", "json_object", "json_schema"});
  if (type == "text") return;
  if (type == "json_object" && !schema) {
    conversation.schema = Json{{"type", "object"}, {"additionalProperties", true}};
  } else {
    conversation.schema = schema.json().is_boolean() ? schema.json() : schema.object();
  }
}

}  // namespace octavo::server::api
