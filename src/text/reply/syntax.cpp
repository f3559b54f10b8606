#include "text/reply/syntax.h"

#include "octavo/error.h"

namespace octavo::reply {
namespace {

bool has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

CallFormat format_in(std::string_view text) {
  if (has(text, "<function=") && has(text, "<parameter=")) return CallFormat::qwen_xml;
  if (has(text, "<tool_call>") && has(text, "arguments") && !has(text, "<arg_key>"))
    return CallFormat::hermes;
  if (has(text, R"({"name": "probed_tool", "parameters": {"probed_key": "probed_value"}})"))
    return CallFormat::llama3;
  return CallFormat::none;
}

}  // namespace

TemplateTraits probe_template(const std::function<std::string(const Chat&)>& render) {
  const auto try_render = [&](const Chat& chat) {
    try {
      return render(chat);
    } catch (const Error&) {
      return std::string();
    }
  };
  const Message question{"user", "Hello"};
  const ToolCall call{"call00001", "probed_tool", R"({"probed_key": "probed_value"})"};
  const std::string tool =
      R"({"type": "function", "function": {"name": "probed_tool", "description": "Probes.",
      "parameters": {"type": "object", "required": ["probed_key"],
                     "properties": {"probed_key": {"type": "string", "description": "A key."}}}}})";
  const auto after_calls = [&](const std::vector<ToolCall>& calls) {
    return try_render(
        {{question, {"assistant", "", "", calls}, {"tool", "Done", "", {}, call.id, call.name}}, {tool}});
  };
  const std::string with_tools = try_render({{question}, {tool}});
  const std::string thinking_samples =
      try_render({.messages = {question, {"assistant", "Yes", "Well"}}, .add_generation_prompt = false}) +
      try_render({{question}, {}, R"({"enable_thinking": false})"}) + try_render({{question}});
  return {.shows_tools = has(with_tools, "probed_tool"),
          .format = format_in(with_tools + after_calls({call})),
          .takes_several_calls = !after_calls({call, call}).empty(),
          .thinks = has(thinking_samples, "<think>")};
}

Thinking thinking_after(std::string_view prompt, const TemplateTraits& traits) {
  prompt = prompt.substr(0, prompt.find_last_not_of(kBlank) + 1);
  if (prompt.ends_with("<think>")) return Thinking::begun;
  return traits.thinks && !prompt.ends_with("</think>") ? Thinking::may_begin : Thinking::never;
}

}  // namespace octavo::reply
