#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// A chat request in a form that is independent of the protocol.
struct Conversation {
  enum class Calls { optional, forbidden, required };

  // Adds a tool with the name, description and `strict` flag in `spec`. The chat template gets `shown`, or if
  // that is null, the tool in OpenAI's format.
  void add_tool(const Field& spec, const Field& parameters, const Json* shown = nullptr);

  void allow_tool(const Field& name);  // Once this is called, only the tools that it has named may be called.

  void read_effort(const Field& effort);
  void read_template_variables(Body& body);

  std::vector<Token> encode(const Model& model) const;

  // Sets the task's prompt, its grammar, and the syntax for parsing its answer.
  void apply(Task& task, const Model& model) const;

  Chat chat;
  Json variables = Json::object();
  std::vector<reply::Tool> tools;
  std::vector<std::string> allowed_tools;  // If empty, every tool is allowed.
  Calls calls = Calls::optional;
  bool parallel_calls = true;
  std::optional<Json> schema;  // The JSON schema that the answer must match.
};

// Reads a message's content: a string, or a list of text parts, which are joined. Any other kind of part is
// refused.
std::string read_content(const Field& content);

// Reads a tool call's arguments, given as a JSON string or as an object.
std::string read_arguments(const Field& arguments);

// These read OpenAI's response format and tool_choice. `schema` is the field that holds the JSON schema, for
// a format that has one.
void read_format(const Field& format, const Field& schema, Conversation& conversation);
void read_tool_choice(const Field& choice, Conversation& conversation);

// Reads the messages, tools and template variables of a /v1/chat/completions request.
Conversation read_chat(Body& body);

}  // namespace octavo::server::api
