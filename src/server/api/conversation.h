#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// A chat request in no protocol's words.
struct Conversation {
  enum class Calls { optional, forbidden, required };

  // From `spec`'s name, description and strict. `shown` is what the template gets, if not OpenAI's form of
  // those.
  void add_tool(const Field& spec, const Field& parameters, const Json* shown = nullptr);

  void allow_tool(const Field& name);  // and then only such ones

  void read_effort(const Field& effort);
  void read_template_variables(Body& body);

  std::vector<Token> encode(const Model& model) const;

  // Sets the task's prompt, its constraint, and how its answer is parsed.
  void apply(Task& task, const Model& model) const;

  Chat chat;
  Json variables = Json::object();
  std::vector<reply::Tool> tools;
  std::vector<std::string> allowed_tools;  // empty: all
  Calls calls = Calls::optional;
  bool parallel_calls = true;
  std::optional<Json> schema;  // of the answer
};

// A string, or a list of parts whose texts are joined. Any other kind of part is refused.
std::string read_content(const Field& content);

// Given as a string of JSON, or as an object.
std::string read_arguments(const Field& arguments);

// OpenAI's forms. `schema` is where the request has the JSON schema, if its format is of that type.
void read_format(const Field& format, const Field& schema, Conversation& conversation);
void read_tool_choice(const Field& choice, Conversation& conversation);

// The messages, tools and template variables of /v1/chat/completions.
Conversation read_chat(Body& body);

}  // namespace octavo::server::api
