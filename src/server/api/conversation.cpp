#include "server/api/conversation.h"

#include <algorithm>

#include "formats/exact_json.h"
#include "server/api/reply_format.h"

namespace octavo::server::api {
namespace {

// It stands for a request's tools, which may be many, while the history's outline is rendered.
constexpr const char* kOutlineTool =
    R"({"type": "function", "function": {"name": "f", "description": "F.", "parameters": {"type": "object",
    "properties": {"a": {"type": "string", "description": "A."}}, "required": ["a"]}}})";

}  // namespace

std::string prompt_tail(std::span<const Token> prompt, const Model& model) {
  return model.tokenizer.decode(prompt.last(std::min(prompt.size(), reply::TemplateTraits::kTailTokens)));
}

void Conversation::add_defaults(const Settings& settings) {
  if (settings.system && leading_system_messages(chat.messages) == 0)
    chat.messages.insert(chat.messages.begin(), {"system", *settings.system});
  if (settings.thinking.is_enabled) variables.emplace("enable_thinking", *settings.thinking.is_enabled);
}

Chat Conversation::for_template(const Model& model) const {
  Chat shown = chat;
  if (calls == Calls::forbidden) shown.tools.clear();
  if (!shown.tools.empty()) check_tool_support(model.traits);
  shown.template_variables = formats::dump_exact_json(variables);
  model.traits.fit.apply(shown);
  return shown;
}

std::vector<Token> Conversation::encode(const Model& model, std::size_t limit) const {
  std::vector<Token> tokens =
      model.within(model.tokenizer.encode_chat_within(for_template(model), limit), limit);
  // Some templates have no switch, and always open the thinking.
  if (thinking_request(model.settings).is_enabled == false && !chat.continue_final_message &&
      model.traits.thinking_after(prompt_tail(tokens, model)) == reply::Thinking::begun)
    std::ranges::copy(model.tokenizer.encode(model.traits.format.thinking_end), std::back_inserter(tokens));
  return tokens;
}

// Of the template's variables it keeps the switches. The others, such as `documents`, may hold a caller's
// text.
Conversation Conversation::with_only(std::vector<Message> messages) const {
  Conversation other;
  other.chat.messages = std::move(messages);
  other.calls = calls;
  for (const auto& item : variables.items()) {
    if (item.value().is_boolean() || item.key() == "reasoning_effort")
      other.variables[item.key()] = item.value();
  }
  return other;
}

HistoryRepair Conversation::repair_history(Body& body, const Model& model) {
  chat.pictures = body.pictures;
  // Each message takes a token at least, so this refuses a vast history before anything is rendered.
  if (chat.messages.size() > model.prompt_limit()) model.within(std::nullopt, model.prompt_limit());
  HistoryRepair repair(chat.messages, [&](std::vector<Message> messages) {
    Conversation outline = with_only(std::move(messages));
    outline.chat.add_generation_prompt = chat.add_generation_prompt;
    outline.chat.continue_final_message = chat.continue_final_message;
    if (!chat.tools.empty()) outline.chat.tools.emplace_back(kOutlineTool);
    return model.tokenizer.render_chat(outline.for_template(model));
  });
  repair.apply(chat.messages);
  for (const HistoryEdit& edit : repair.edits()) body.note_changed(edit.name);
  return repair;
}

// A template may put the system prompt and the tools anywhere, even inside the user's turn. So they are
// rendered before two questions that start differently. What both prompts have in common cannot depend on any
// user's text.
int Conversation::count_shared_tokens(std::vector<Message> system, const HistoryRepair& repair,
                                      std::span<const Token> prompt, const Model& model) const {
  system.push_back({"user"});
  for (const char* question : {"a", "Z"}) {
    system.back().content = question;
    Conversation probe = with_only(system);
    probe.chat.tools = chat.tools;
    repair.apply(probe.chat.messages);
    try {
      const std::vector<Token> tokens = probe.encode(model, model.prompt_limit());
      prompt = {prompt.begin(), std::ranges::mismatch(prompt, tokens).in1};
    } catch (const std::runtime_error&) {
      return 0;  // The template needs something of this request's own.
    }
  }
  return static_cast<int>(prompt.size());
}

void Conversation::prepare(Task& task, Body& body, const Model& model) {
  add_defaults(model.settings);
  const std::span<const Message> leading =
      std::span(chat.messages).first(leading_system_messages(chat.messages));
  std::vector<Message> system(leading.begin(), leading.end());
  const HistoryRepair repair = repair_history(body, model);
  apply(task, model);
  model.check_length(task.prompts.front());
  if (!chat.pictures.empty()) task.options.pictures = for_template(model).shown_pictures();
  task.client_tools = client_tools;
  task.options.shared_tokens = count_shared_tokens(std::move(system), repair, task.prompts.front(), model);
}

std::vector<Token> Conversation::tokenize(Body& body, const Model& model) {
  add_defaults(model.settings);
  repair_history(body, model);
  return encode(model, model.request_limit());
}

void read_format(const Field& format, const Field& schema, Conversation& conversation) {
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
