// Anthropic's /v1/messages and /v1/messages/count_tokens.

#include "server/api/block_writer.h"
#include "server/api/conversation.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

class MessageWriter final : public BlockWriter {
 public:
  MessageWriter(const Model& model, int prompt_tokens) : model_(model), prompt_tokens_(prompt_tokens) {}

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    Json json = message(usage);
    for (const reply::Part& part : choices.front().parts) json["content"].push_back(block(part));
    json.update(stop_fields(choices.front()));
    return json;
  }

  void begin(Call& call) override {
    call.add_typed_event(
        {{"type", "message_start"}, {"message", message({.prompt_tokens = prompt_tokens_})}});
  }

 private:
  // In Anthropic's API, input_tokens excludes the cached tokens.
  static Json usage_json(const Usage& usage) {
    return {{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
            {"cache_read_input_tokens", usage.cached_tokens},
            {"cache_creation_input_tokens", 0},
            {"output_tokens", usage.output_tokens}};
  }

  static Json stop_fields(const Choice& choice) {
    const bool hit_stop_string = !choice.stop_string.empty() && !choice.has_calls();
    return {{"stop_reason", choice.is_cut_off    ? "max_tokens"
                            : choice.has_calls() ? "tool_use"
                            : hit_stop_string    ? "stop_sequence"
                                                 : "end_turn"},
            {"stop_sequence", hit_stop_string ? Json(choice.stop_string) : Json()}};
  }

  static Json block(const reply::Part& part) {
    if (part.kind == Kind::text) return {{"type", "text"}, {"text", part.text}};
    if (part.kind == Kind::reasoning)
      return {{"type", "thinking"}, {"thinking", part.text}, {"signature", ""}};
    return {
        {"type", "tool_use"},
        {"id", part.call.id},
        {"name", part.call.name},
        {"input", part.call.arguments.empty() ? Json::object()
                                              : formats::parse_ordered_json(part.call.arguments, "a call")}};
  }

  Json message(const Usage& usage) const {
    return {{"id", id_},
            {"type", "message"},
            {"role", "assistant"},
            {"model", model_.name},
            {"content", Json::array()},
            {"stop_reason", nullptr},
            {"stop_sequence", nullptr},
            {"usage", usage_json(usage)}};
  }

  void open(Call& call, int index, const reply::Part& empty) override {
    call.add_typed_event(
        {{"type", "content_block_start"}, {"index", index}, {"content_block", block(empty)}});
  }

  void add_delta(Call& call, int index, const reply::Part& addition) override {
    const Json delta = addition.kind == Kind::text ? Json{{"type", "text_delta"}, {"text", addition.text}}
                       : addition.kind == Kind::reasoning
                           ? Json{{"type", "thinking_delta"}, {"thinking", addition.text}}
                           : Json{{"type", "input_json_delta"}, {"partial_json", addition.call.arguments}};
    call.add_typed_event({{"type", "content_block_delta"}, {"index", index}, {"delta", delta}});
  }

  void close(Call& call, int index, const reply::Part& /*whole*/) override {
    call.add_typed_event({{"type", "content_block_stop"}, {"index", index}});
  }

  void end_answer(Call& call, const Choice& choice) override {
    call.add_typed_event(
        {{"type", "message_delta"}, {"delta", stop_fields(choice)}, {"usage", usage_json(call.usage)}});
    call.add_typed_event({{"type", "message_stop"}});
  }

  const Model& model_;
  int prompt_tokens_;
  std::string id_ = make_id("msg_");
};

// Anthropic's API sends tool results as blocks of a user message, but chat templates expect a message for
// each.
void read_blocks(const Field& field, std::vector<Message>& messages) {
  Message message{field.required()["role"].one_of({"user", "assistant", "system"})};
  const Field content = field["content"];
  bool has_results = false;
  if (!content.required().is_list()) message.content = read_content(content);
  for (const Field& block : content.is_list() ? content.items() : std::vector<Field>()) {
    const std::string& type =
        block.required()["type"].one_of({"text", "thinking", "redacted_thinking", "tool_use", "tool_result"});
    if (type == "text") message.content += block["text"].string();
    if (type == "thinking") message.reasoning += block["thinking"].string();
    if (type == "tool_use")
      message.tool_calls.push_back(
          {block["id"].string(), block["name"].string(), block["input"].object().dump()});
    if (type != "tool_result") continue;
    has_results = true;
    messages.push_back(
        {.role = "tool",
         .content = (block["is_error"].boolean_or(false) ? "Error: " : "") + read_content(block["content"]),
         .tool_call_id = block["tool_use_id"].string()});
  }
  if (!has_results || !message.content.empty()) messages.push_back(std::move(message));
}

void read_tools(Body& body, Conversation& conversation) {
  using Calls = Conversation::Calls;
  for (const Field& tool : body["tools"].items()) {
    if (tool.required()["type"]) tool["type"].one_of({"custom"});
    conversation.add_tool(tool, tool["input_schema"].required());
  }
  const Field choice = body["tool_choice"];
  if (!choice) return;
  const std::string& type = choice["type"].one_of({"auto", "any", "tool", "none"});
  conversation.calls = type == "auto" ? Calls::optional : type == "none" ? Calls::forbidden : Calls::required;
  conversation.parallel_calls = type != "tool" && !choice["disable_parallel_tool_use"].boolean_or(false);
  if (type == "tool") conversation.allow_tool(choice["name"]);
}

Conversation read_conversation(Body& body) {
  Conversation conversation;
  std::vector<Message>& messages = conversation.chat.messages;
  if (const Field system = body["system"]; !read_content(system).empty())
    messages.push_back({"system", read_content(system)});
  if (body["messages"].required().items().empty()) body["messages"].refuse("is empty; add a message");
  for (const Field& message : body["messages"].items()) read_blocks(message, messages);
  conversation.chat.continue_final_message =
      messages.back().role == "assistant" && messages.back().tool_calls.empty();
  read_tools(body, conversation);

  const Field thinking = body["thinking"];
  conversation.read_effort(body["output_config"]["effort"]);
  conversation.variables["enable_thinking"] =
      thinking && thinking["type"].one_of({"enabled", "adaptive", "disabled"}) != "disabled";
  if (thinking["budget_tokens"]) body.note_ignored("thinking.budget_tokens");
  conversation.read_template_variables(body);
  for (const Field& format : {body["output_format"], body["output_config"]["format"]})
    read_format(format, format["schema"], conversation);
  return conversation;
}

}  // namespace

Work messages(Body& body, const Model& model) {
  Task task = read_task(body, model);
  body.forbid({"container", "mcp_servers"});
  read_max_tokens(body["max_tokens"].required(), task);
  read_stops(body["stop_sequences"], task);
  read_conversation(body).apply(task, model);
  auto writer = std::make_shared<MessageWriter>(model, static_cast<int>(task.prompts.front().size()));
  return make_work(std::move(task), std::move(writer), model);
}

Work count_tokens(Body& body, const Model& model) {
  body.accept_unused({"model", "cache_control"});
  return immediate_response({{"input_tokens", read_conversation(body).encode(model).size()}});
}

}  // namespace octavo::server::api
