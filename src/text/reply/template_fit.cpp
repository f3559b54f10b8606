#include "text/reply/template_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/digest.h"
#include "formats/exact_json.h"
#include "octavo/error.h"

namespace octavo::reply {
namespace {

using Json = formats::OrderedJson;

constexpr std::size_t kShortIdLength = 9;

Json object_in(const std::string& text) {
  return formats::parse_exact_json(text.empty() ? "{}" : text, "a chat's JSON");
}

void set_member(std::string& object_text, const char* key, Json value) {
  Json object = object_in(object_text);
  object[key] = std::move(value);
  object_text = formats::dump_exact_json(object);
}

// Arguments that are not JSON become a string.
Json arguments_of(const ToolCall& call) {
  try {
    return object_in(call.arguments);
  } catch (const Error&) {
    return call.arguments;
  }
}

// With the spaces of Python's json.dumps, which is what models were trained on. So a past call mostly has the
// very tokens that the model wrote, and is found in the KV cache.
std::string spaced_json(const Json& json, bool as_python = false) {
  if (as_python && json.is_null()) return "None";
  if (as_python && json.is_boolean()) return json.get<bool>() ? "True" : "False";
  if (!json.is_structured()) return formats::dump_exact_json(json);
  std::vector<std::string> members;
  for (const auto& item : json.items())
    members.push_back((json.is_object() ? spaced_json(item.key()) + ": " : "") +
                      spaced_json(item.value(), as_python));
  return fmt::format("{}{}{}", json.is_object() ? '{' : '[', fmt::join(members, ", "),
                     json.is_object() ? '}' : ']');
}

std::string write_call(NamedFormat format, const ToolCall& call) {
  const Json arguments = arguments_of(call);
  if (format == NamedFormat::llama3) return spaced_json({{"name", call.name}, {"parameters", arguments}});
  if (format == NamedFormat::lfm) {
    std::vector<std::string> pairs;
    for (const auto& item : arguments.items())
      pairs.push_back(item.key() + "=" + spaced_json(item.value(), /*as_python=*/true));
    return fmt::format("{}({})", call.name, fmt::join(pairs, ", "));
  }
  if (format == NamedFormat::hermes)
    return fmt::format("<tool_call>\n{}\n</tool_call>",
                       spaced_json({{"name", call.name}, {"arguments", arguments}}));
  std::string text = fmt::format("<tool_call>\n<function={}>\n", call.name);
  for (const auto& item : arguments.items()) {
    const Json& value = item.value();
    text += fmt::format("<parameter={}>\n{}\n</parameter>\n", item.key(),
                        value.is_string() ? value.get<std::string>() : spaced_json(value));
  }
  return text + "</function>\n</tool_call>";
}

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

void shorten_id(std::string& id) {
  if (id.size() != kShortIdLength)
    id = base::to_hex(base::Hasher().add(id).digest()).substr(0, kShortIdLength);
}

void move_tools(Chat& chat, TemplateFit::ToolsPlace place) {
  Json tools = Json::array();
  for (const std::string& tool : chat.tools) tools.push_back(object_in(tool));
  if (place == TemplateFit::ToolsPlace::xml_tools)
    return set_member(chat.template_variables, "xml_tools", tools);
  if (chat.messages.empty() || chat.messages.front().role != "system")
    chat.messages.insert(chat.messages.begin(), Message{"system"});
  Message& system = chat.messages.front();
  if (place == TemplateFit::ToolsPlace::system_field)
    return set_member(system.template_fields, "tools", spaced_json(tools));
  system.content += system.content.empty() ? "" : "\n\n";
  system.content += "You can call these tools:\n" + spaced_json(tools);
}

void give_arguments_as_text(Message& message) {
  Json calls = Json::array();
  for (const ToolCall& call : message.tool_calls) {
    calls.push_back({{"id", call.id},
                     {"type", "function"},
                     {"function", {{"name", call.name}, {"arguments", spaced_json(arguments_of(call))}}}});
  }
  set_member(message.template_fields, "tool_calls", std::move(calls));
}

// The calls as a model of that format writes them.
std::string write_calls(NamedFormat format, const std::vector<ToolCall>& calls) {
  std::vector<std::string> texts(calls.size());
  std::ranges::transform(calls, texts.begin(),
                         [&](const ToolCall& call) { return write_call(format, call); });
  if (format != NamedFormat::lfm || calls.empty()) return fmt::format("{}", fmt::join(texts, "\n"));
  return fmt::format("<|tool_call_start|>[{}]<|tool_call_end|>", fmt::join(texts, ", "));
}

}  // namespace

void TemplateFit::apply(Chat& chat) const {
  if (!chat.tools.empty() && tools_place != ToolsPlace::tools) move_tools(chat, tools_place);
  if (!takes_several_calls) chat.messages = with_single_calls(chat.messages);
  for (Message& message : chat.messages) {
    if (needs_short_ids && message.role == "tool") shorten_id(message.tool_call_id);
    if (needs_reasoning && message.role == "assistant" && message.reasoning.empty())
      set_member(message.template_fields, "reasoning_content", "");
    if (message.tool_calls.empty()) continue;
    for (ToolCall& call : message.tool_calls) {
      if (needs_short_ids) shorten_id(call.id);
    }
    if (needs_arguments_as_text) give_arguments_as_text(message);
    if (!writes_calls_as) continue;
    message.content +=
        (message.content.empty() ? "" : "\n") + write_calls(*writes_calls_as, message.tool_calls);
    message.markers = {"<tool_call>", "</tool_call>", "<|tool_call_start|>", "<|tool_call_end|>"};
    message.tool_calls.clear();
  }
}

}  // namespace octavo::reply
