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
  may_begin,  // with <think>, at the very start
  begun,      // the prompt ends with <think>
};

struct Tool {
  std::string name;
  formats::OrderedJson parameters;  // a JSON schema
  bool strict = false;
};

// What to look for in one answer.
struct Syntax {
  Thinking thinking = Thinking::never;
  CallFormat format = CallFormat::none;
  std::vector<Tool> tools;
};

struct TemplateTraits {
  bool shows_tools = false;
  CallFormat format = CallFormat::none;  // also if it is none of those known
  bool takes_several_calls = true;       // in one message
  bool thinks = false;
};

// Learnt by rendering a few chats, so a template needs no list to be on.
TemplateTraits probe_template(const std::function<std::string(const Chat&)>& render);

// From the end of a prompt.
Thinking thinking_after(std::string_view prompt, const TemplateTraits& traits);

inline constexpr std::string_view kBlank = " \t\r\n";

}  // namespace octavo::reply
