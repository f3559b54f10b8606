#pragma once

#include <string>
#include <vector>

#include "octavo/picture.h"

namespace octavo {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // A JSON object, as text. Any other text is shown to the template as a string.
};

// Whether the model may call a tool, must not, or must.
enum class ToolChoice { automatic, none, required };

// Empty fields other than the role and the content are hidden from the template.
struct Message {
  std::string role;  // One of system, user, assistant and tool.
  std::string content;
  std::string reasoning;             // The thinking of an assistant message.
  std::vector<ToolCall> tool_calls;  // The calls that an assistant message makes.
  std::string tool_call_id;          // The call that a tool message answers.
  std::string name;
  // A JSON object of further fields for the template, or empty. They replace fields of the same name, and a
  // null removes one, so {"content": null} gives a message without content.
  std::string template_fields;
  // Names of special tokens that become those tokens where they occur in `content`. All others stay text.
  std::vector<std::string> markers;
};

struct Chat {
  // Returns the text that puts the picture into a message: {"user", chat.add_picture(photo) + "Who is
  // this?"}.
  std::string add_picture(Picture picture);

  // The pictures in the order in which the messages show them, for GenerateOptions::pictures.
  std::vector<Picture> shown_pictures() const;

  std::vector<Message> messages;
  std::vector<std::string> tools;       // Each is a JSON object: {"type": "function", "function": {...}}.
  std::string template_variables;       // A JSON object such as {"enable_thinking": false}, or empty.
  bool add_generation_prompt = true;    // Ends the prompt with the opening of the assistant's turn.
  bool continue_final_message = false;  // Ends the prompt after the last message's content instead.
  std::vector<Picture> pictures;
};

}  // namespace octavo
