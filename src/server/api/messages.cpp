// Anthropic's /v1/messages and /v1/messages/count_tokens.

#include "formats/json_object.h"
#include "server/api/block_writer.h"
#include "server/api/chat_request.h"
#include "server/api/content.h"
#include "server/api/timings.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

class MessageWriter final : public BlockWriter {
 public:
  explicit MessageWriter(const Task& task)
      : model_name_(task.model_name),
        prompt_tokens_(static_cast<int>(task.prompts.front().size())),
        seed_(task.seed) {}

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    Json json = message(usage);
    for (const reply::Part& part : choices.front().parts) json["content"].push_back(block(part));
    json.update(stop_fields(choices.front()));
    return json;
  }

  StreamProtocol protocol() const override {
    StreamProtocol events;
    events.opening.push_back(
        {{"type", "message_start"}, {"message", message({.prompt_tokens = prompt_tokens_})}});
    events.keep_alive["type"] = "ping";
    return events;
  }

 private:
  // In Anthropic's API, input_tokens excludes the cached tokens.
  static Json usage_json(const Usage& usage) {
    return with_cache_miss({{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
                            {"cache_read_input_tokens", usage.cached_tokens},
                            {"cache_creation_input_tokens", 0},
                            {"output_tokens", usage.output_tokens}},
                           usage);
  }

  static Json stop_fields(const Choice& choice) {
    const bool hit_stop_string = !choice.stop_string.empty() && !choice.awaits_results();
    return {{"stop_reason", choice.fills_context      ? "model_context_window_exceeded"
                            : choice.is_cut_off       ? "max_tokens"
                            : choice.awaits_results() ? "tool_use"
                            : hit_stop_string         ? "stop_sequence"
                                                      : "end_turn"},
            {"stop_sequence", hit_stop_string ? Json(choice.stop_string) : Json()}};
  }

  static Json block(const reply::Part& part) {
    if (part.kind == Kind::text) return {{"type", "text"}, {"text", part.text}};
    if (part.kind == Kind::reasoning)
      return {{"type", "thinking"}, {"thinking", part.text}, {"signature", ""}};
    // A call that is cut off has no input, so a client that overlooks the stop reason cannot run half of it.
    return {{"type", "tool_use"},
            {"id", part.call.id},
            {"name", part.call.name},
            {"input", formats::parse_json_object(part.call.arguments).value_or(Json::object())}};
  }

  Json message(const Usage& usage) const {
    return {{"id", id_},
            {"type", "message"},
            {"role", "assistant"},
            {"model", model_name_},
            {"seed", seed_},
            {"content", Json::array()},
            {"stop_reason", nullptr},
            {"stop_sequence", nullptr},
            {"usage", usage_json(usage)}};
  }

  void open(Call& call, int index, const reply::Part& empty) override {
    call.add_event({{"type", "content_block_start"}, {"index", index}, {"content_block", block(empty)}});
  }

  void add_delta(Call& call, int index, const reply::Part& part, const std::string& addition) override {
    const Json delta = part.kind == Kind::text ? Json{{"type", "text_delta"}, {"text", addition}}
                       : part.kind == Kind::reasoning
                           ? Json{{"type", "thinking_delta"}, {"thinking", addition}}
                           : Json{{"type", "input_json_delta"}, {"partial_json", addition}};
    call.add_event({{"type", "content_block_delta"}, {"index", index}, {"delta", delta}});
  }

  void close(Call& call, int index, const reply::Part& /*block*/, bool /*is_whole*/) override {
    call.add_event({{"type", "content_block_stop"}, {"index", index}});
  }

  void end_answer(Call& call, const Choice& choice) override {
    call.add_event(
        {{"type", "message_delta"}, {"delta", stop_fields(choice)}, {"usage", usage_json(call.usage)}});
    call.add_event({{"type", "message_stop"}});
  }

  std::string model_name_;
  int prompt_tokens_;
  std::uint64_t seed_;
  std::string id_ = make_id("msg_");
};

std::vector<Message> read_anthropic_messages(Body& body) {
  std::vector<Message> messages;
  if (std::string system = ContentReader(body, Unreadable::refuse).instructions(body["system"]);
      !system.empty())
    messages.push_back({"system", std::move(system)});
  const std::vector<Field> items = body["messages"].required().items();
  if (items.empty()) body["messages"].refuse("is empty; add a message");
  const std::size_t newest = newest_user_message(items);
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Field& item = items[index].required();
    const ContentReader reader(body, index == newest ? Unreadable::refuse : Unreadable::replace);
    const std::string& role = item["role"].one_of({"user", "assistant", "system", "developer"});
    if (index == newest) item["content"].required();
    reader.add_message({role == "developer" ? "system" : role, reader.attachments(item)}, item["content"],
                       messages);
  }
  return messages;
}

void read_tools(Body& body, ChatRequest& conversation) {
  for (const Field& tool : body["tools"].items()) {
    if (tool.required()["type"]) tool["type"].one_of({"custom"});
    conversation.add_tool(tool, tool["input_schema"].required());
  }
  const Field choice = body["tool_choice"];
  if (!choice) return;
  const std::string& type = choice["type"].one_of({"auto", "any", "tool", "none"});
  conversation.tool_choice = type == "auto"   ? ToolChoice::automatic
                             : type == "none" ? ToolChoice::none
                                              : ToolChoice::required;
  conversation.parallel_calls = type != "tool" && !choice["disable_parallel_tool_use"].boolean_or(false);
  if (type == "tool") conversation.allow_tool(choice["name"]);
}

ChatRequest read_conversation(Body& body, const Model& model) {
  ChatRequest conversation;
  const std::vector<Message>& messages = conversation.chat.messages = read_anthropic_messages(body);
  conversation.chat.continue_final_message =
      messages.back().role == "assistant" && messages.back().tool_calls.empty();
  read_tools(body, conversation);

  const Field thinking = body["thinking"];
  conversation.read_effort(body["output_config"]["effort"]);
  if (thinking) thinking["type"].one_of({"enabled", "adaptive", "between_tools", "disabled"});
  conversation.variables["enable_thinking"] = model.settings.thinking.is_enabled.value_or(false);
  conversation.read_thinking(body);
  for (const Field& format : {body["output_format"], body["output_config"]["format"]})
    read_format(format, format["schema"], conversation);
  return conversation;
}

}  // namespace

Work messages(Body& body, const Model& model) {
  Task task = read_task(body, model);
  body.forbid({"container", "mcp_servers", "thread"});
  read_max_tokens(body["max_tokens"].required(), task, /*least=*/0);
  read_stops(body["stop_sequences"], task);
  read_conversation(body, model).prepare(task, body, model);
  auto writer = std::make_shared<MessageWriter>(task);
  return make_work(std::move(task), std::move(writer), body, model);
}

Work count_tokens(Body& body, const Model& model) {
  body.accept_unused({"cache_control"});
  return immediate_response({{"input_tokens", read_conversation(body, model).tokenize(body, model).size()}});
}

}  // namespace octavo::server::api
