#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "octavo/chat.h"

// How a model marks its thinking and its tool calls in what it writes.
namespace octavo::reply {

enum class CallFormat {
  none,
  hermes,    // <tool_call>{"name": ..., "arguments": {...}}</tool_call>, also Qwen2.5's and Qwen3's
  qwen_xml,  // <tool_call><function=name><parameter=key>value</parameter></function></tool_call>
  llama3,    // {"name": ..., "parameters": {...}} as the whole answer
};

enum class Thinking {
  never,
  may_begin,  // The answer may start with <think>.
  begun,      // The prompt ends with <think>.
};

struct Tool {
  std::string name;
  formats::OrderedJson parameters;  // A JSON schema.
  bool strict = false;
};

// The markers and tools to recognise in one answer.
struct Syntax {
  Thinking thinking = Thinking::never;
  CallFormat format = CallFormat::none;
  std::vector<Tool> tools;
};

// What a chat template supports.
struct TemplateTraits {
  bool shows_tools = false;
  CallFormat format = CallFormat::none;  // `none` also stands for an unknown format.
  bool takes_several_calls = true;       // One message may hold several tool calls.
  bool thinks = false;
};

// Finds a template's traits by rendering a few sample chats, so no list of known templates is needed.
TemplateTraits probe_template(const std::function<std::string(const Chat&)>& render);

// Decides from the end of a prompt whether its answer starts inside, or may start with, a thinking block.
Thinking thinking_after(std::string_view prompt, const TemplateTraits& traits);

inline constexpr std::string_view kBlank = " \t\r\n";

}  // namespace octavo::reply
