#pragma once

#include <string>
#include <vector>

namespace octavo {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // a JSON object, as text
};

// Empty fields other than the role and the content are hidden from the template.
struct Message {
  std::string role;  // system, user, assistant or tool
  std::string content;
  std::string reasoning;             // an assistant's thinking
  std::vector<ToolCall> tool_calls;  // an assistant's
  std::string tool_call_id;          // the call that a tool message answers
  std::string name;
};

struct Chat {
  std::vector<Message> messages;
  std::vector<std::string> tools;       // each a JSON object: {"type": "function", "function": {...}}
  std::string template_variables;       // a JSON object such as {"enable_thinking": false}, or empty
  bool add_generation_prompt = true;    // end with the opening of the assistant's turn
  bool continue_final_message = false;  // end inside the last message instead, after its content
};

}  // namespace octavo
