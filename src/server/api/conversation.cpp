#include "server/api/conversation.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/reply/structure.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxTools = 1024;
constexpr std::size_t kMaxToolNameBytes = 256;
// Enough of a prompt's end to see whether it opens or closes a thinking block.
constexpr std::size_t kTailTokens = 16;

// For templates that allow one tool call in a message: gives each call its own message, followed by its
// result.
std::vector<Message> with_single_calls(const std::vector<Message>& messages) {
  std::vector<Message> single;
  for (auto message = messages.begin(); message != messages.end();) {
    const Message& original = *message++;
    if (original.tool_calls.size() < 2) {
      single.push_back(original);
      continue;
    }
    std::multimap<std::string, const Message*> results;
    for (; message != messages.end() && message->role == "tool"; ++message)
      results.emplace(message->tool_call_id, &*message);
    for (const ToolCall& call : original.tool_calls) {
      single.push_back(&call == original.tool_calls.data()
                           ? Message{original.role, original.content, original.reasoning, {call}}
                           : Message{original.role, "", "", {call}});
      if (auto result = results.extract(call.id)) single.push_back(*result.mapped());
    }
    for (const auto& unmatched : results) single.push_back(*unmatched.second);
  }
  return single;
}

void check_tool_support(const reply::TemplateTraits& traits) {
  if (!traits.shows_tools) {
    throw Refusal(400,
                  "the model's chat template has no place for tools; start the server with a model that "
                  "takes them, or with --chat-template-file",
                  "tools");
  }
  if (traits.format == reply::CallFormat::none) {
    throw Refusal(400,
                  "the chat template's tool calls are in none of the known formats (hermes, qwen-xml, "
                  "llama3); name one with --tool-format, or use another model",
                  "tools");
  }
}

}  // namespace

void Conversation::add_tool(const Field& spec, const Field& parameters, const Json* shown) {
  const std::string& name = spec.required()["name"].string();
  if (name.empty() || name.size() > kMaxToolNameBytes || name.find_first_of("<>\n") != name.npos)
    spec["name"].refuse(fmt::format("must have 1 to {} bytes, and no <, > or line break", kMaxToolNameBytes));
  if (std::ranges::count(tools, name, &reply::Tool::name) > 0)
    spec["name"].refuse("is that of an earlier tool");
  if (tools.size() == kMaxTools) spec.refuse(fmt::format("is past the limit of {} tools", kMaxTools));
  Json function{{"name", name},
                {"description", spec["description"].string_or("")},
                {"parameters", parameters ? parameters.object()
                                          : Json{{"type", "object"}, {"properties", Json::object()}}}};
  tools.push_back({name, function["parameters"], spec["strict"].boolean_or(false)});
  tools.back().parameters.emplace("type", "object");
  chat.tools.push_back(
      (shown != nullptr ? *shown : Json{{"type", "function"}, {"function", function}}).dump());
}

void Conversation::allow_tool(const Field& name) {
  if (std::ranges::count(tools, name.string(), &reply::Tool::name) == 0)
    name.refuse("names none of the tools");
  allowed_tools.push_back(name.string());
}

void Conversation::read_effort(const Field& effort) {
  if (!effort) return;
  variables["reasoning_effort"] = effort.one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
  variables["enable_thinking"] = effort.string() != "none";
}

void Conversation::read_template_variables(Body& body) {
  if (const Field given = body["chat_template_kwargs"]) variables.update(given.object());
}

std::vector<Token> Conversation::encode(const Model& model) const {
  Chat shown = chat;
  if (calls == Calls::forbidden) shown.tools.clear();
  if (!shown.tools.empty()) check_tool_support(model.traits);
  if (!model.traits.takes_several_calls) shown.messages = with_single_calls(chat.messages);
  shown.template_variables = variables.dump();
  return model.tokenizer.encode_chat(shown);
}

void Conversation::apply(Task& task, const Model& model) const {
  const bool must_call = calls == Calls::required;
  if (must_call && tools.empty())
    throw Refusal(400, "tool_choice asks for a call, but there are no tools; add some", "tool_choice");
  if ((must_call || schema) && !task.options.stop.empty())
    throw Refusal(400, "a stop string could cut the JSON or the call that is asked for; leave it out",
                  "stop");
  const std::span<const Token> prompt = task.prompts.emplace_back(encode(model));

  reply::Syntax& syntax = task.syntax;
  for (const reply::Tool& tool : tools) {
    if (calls != Calls::forbidden &&
        (allowed_tools.empty() || std::ranges::count(allowed_tools, tool.name) > 0))
      syntax.tools.push_back(tool);
  }
  if (!syntax.tools.empty()) syntax.format = model.traits.format;
  if (!chat.continue_final_message)
    syntax.thinking = reply::thinking_after(
        model.tokenizer.decode(prompt.last(std::min(prompt.size(), kTailTokens))), model.traits);
  task.one_call = !parallel_calls;
  task.options.structural_tag =
      reply::structural_tag(syntax, {.must_call = must_call,
                                     .one_call = task.one_call || !model.traits.takes_several_calls,
                                     .schema = schema,
                                     .restricts_tool_names = !allowed_tools.empty()});
  // A model may write <think> even though its template never mentions it.
  if (syntax.thinking == reply::Thinking::never && !model.traits.thinks && !chat.continue_final_message)
    syntax.thinking = reply::Thinking::may_begin;
}

std::string read_content(const Field& content) {
  if (!content || content.is_string()) return content.string_or("");
  if (!content.is_list()) content.refuse("must be a string or a list of text parts");
  std::string text;
  for (const Field& part : content.items()) {
    const bool is_refusal = part.required()["type"].one_of({"text", "input_text", "output_text", "refusal",
                                                            "reasoning_text", "summary_text"}) == "refusal";
    text += part[is_refusal ? "refusal" : "text"].string();
  }
  return text;
}

std::string read_arguments(const Field& arguments) {
  return !arguments || arguments.is_string() ? arguments.string_or("") : arguments.object().dump();
}

void read_format(const Field& format, const Field& schema, Conversation& conversation) {
  if (!format) return;
  const std::string& type = format["type"].one_of({"text", "json_object", "json_schema"});
  if (type == "text") return;
  if (type == "json_object" && !schema) {
    conversation.schema = Json{{"type", "object"}, {"additionalProperties", true}};
  } else {
    conversation.schema = schema.json().is_boolean() ? schema.json() : schema.object();
  }
}

// Chat completions nest the details one level deeper than the Responses API does, and both forms are
// accepted.
void read_tool_choice(const Field& choice, Conversation& conversation) {
  using Calls = Conversation::Calls;
  const auto inner = [](const Field& field, const char* key) { return field[key] ? field[key] : field; };
  if (!choice) return;
  if (choice.is_string()) {
    const std::string& mode = choice.one_of({"auto", "none", "required"});
    conversation.calls = mode == "auto"   ? Calls::optional
                         : mode == "none" ? Calls::forbidden
                                          : Calls::required;
  } else if (choice["type"].one_of({"function", "allowed_tools"}) == "function") {
    conversation.calls = Calls::required;
    conversation.parallel_calls = false;
    conversation.allow_tool(inner(choice, "function")["name"]);
  } else {
    const Field allowed = inner(choice, "allowed_tools");
    if (allowed["mode"].one_of({"auto", "required"}) == "required") conversation.calls = Calls::required;
    if (allowed["tools"].is_blank())
      allowed["tools"].refuse("is empty; name a tool, or set tool_choice to none");
    for (const Field& tool : allowed["tools"].items())
      conversation.allow_tool(inner(tool, "function")["name"]);
  }
}

}  // namespace octavo::server::api
