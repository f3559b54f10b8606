#pragma once

#include "chat/request.h"
#include "server/api/task.h"

namespace octavo::server::api {

// A namespace of tools in the Responses API.
struct ToolGroup {
  // The name under which the model sees one of its tools.
  std::string qualify(const std::string& tool) const;

  std::string name, description;
};

// A chat request in a form that is independent of the protocol.
struct ChatRequest : chat::Request {
  // Adds a tool with the name, description and `strict` flag in `spec`. The chat template gets `shown`, or if
  // that is null, the tool in OpenAI's format.
  void add_tool(const Field& spec, const Field& parameters, const Json* shown = nullptr,
                const ToolGroup& group = {});

  // Adds one of OpenAI's custom tools, which takes free text.
  void add_custom_tool(const Field& spec, Body& body, const ToolGroup& group = {});

  // Once this is called, only the tools that it has named may be called.
  void allow_tool(const Field& name, const ToolGroup& group = {});

  void read_effort(const Field& effort);
  void read_thinking(Body& body);  // It also reads the template's other variables.

  // Repairs the history, and fills in everything of the task that comes from the conversation.
  void prepare(Task& task, Body& body, const Model& model);

  // The tokens of the prompt that prepare() makes, even if they do not fit in the context.
  std::vector<Token> tokenize(Body& body, const Model& model);

  ClientTools client_tools;            // Those that the client does not know as the model does.
  std::optional<int> thinking_budget;  // -1 lifts the server's.
  std::optional<bool> hides_thinking;

 private:
  void add_function(const Field& spec, const ToolGroup& group, Json function, bool is_strict,
                    const Json* shown);
  void add_defaults(const Settings& settings);
  chat::HistoryRepair repair(Body& body, const Model& model);
};

// The arguments with which the model calls a custom tool.
std::string custom_arguments(const Field& input);

// These read OpenAI's response format and tool_choice. `schema` is the field that holds the JSON schema, for
// a format that has one.
void read_format(const Field& format, const Field& schema, ChatRequest& conversation);
void read_tool_choice(const Field& choice, ChatRequest& conversation);

// Reads the messages, tools and template variables of a /v1/chat/completions request.
ChatRequest read_chat(Body& body);

}  // namespace octavo::server::api
