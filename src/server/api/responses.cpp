// OpenAI's /v1/responses, without stored state.

#include <fmt/core.h>

#include "server/api/block_writer.h"
#include "server/api/conversation.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

class ResponseWriter final : public BlockWriter {
 public:
  // The response object echoes many of the request's fields.
  ResponseWriter(Body& body, const Model& model) : key_(make_id("")) {
    response_ = {{"id", "resp_" + key_},
                 {"object", "response"},
                 {"created_at", std::time(nullptr)},
                 {"model", model.name},
                 {"status", "in_progress"},
                 {"error", nullptr},
                 {"incomplete_details", nullptr},
                 {"output", Json::array()},
                 {"usage", nullptr},
                 {"store", false},
                 {"tools", Json::array()},
                 {"tool_choice", "auto"},
                 {"parallel_tool_calls", true}};
    for (const char* key : {"tools", "tool_choice", "parallel_tool_calls", "instructions",
                            "max_output_tokens", "metadata", "temperature", "top_p", "text", "reasoning"}) {
      if (const Field field = body[key]) response_[key] = field.json();
    }
  }

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    Json json = response_;
    const Choice& choice = choices.front();
    json["status"] = choice.is_cut_off ? "incomplete" : "completed";
    if (choice.is_cut_off) json["incomplete_details"] = {{"reason", "max_output_tokens"}};
    for (int index = 0; index < std::ssize(choice.parts); ++index)
      json["output"].push_back(item(index, choice.parts[index], /*is_done=*/true));
    json["usage"] = {
        {"input_tokens", usage.prompt_tokens},
        {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", usage.output_tokens},
        {"output_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}},
        {"total_tokens", usage.prompt_tokens + usage.output_tokens}};
    return json;
  }

  void begin(Call& call) override {
    for (const char* type : {"created", "in_progress"}) add_event(call, type, {{"response", response_}});
  }

 private:
  std::string item_id(int index, Kind kind) const {
    return fmt::format("{}_{}{}", kind == Kind::text ? "msg" : kind == Kind::call ? "fc" : "rs", key_, index);
  }

  static Json content(const reply::Part& part) {
    if (part.kind == Kind::reasoning) return {{"type", "reasoning_text"}, {"text", part.text}};
    return {{"type", "output_text"}, {"text", part.text}, {"annotations", Json::array()}};
  }

  Json item(int index, const reply::Part& part, bool is_done) const {
    Json json{{"id", item_id(index, part.kind)}, {"status", is_done ? "completed" : "in_progress"}};
    if (part.kind == Kind::call) {
      json.update({{"type", "function_call"},
                   {"call_id", part.call.id},
                   {"name", part.call.name},
                   {"arguments", part.call.arguments}});
      return json;
    }
    json.update(part.kind == Kind::text ? Json{{"type", "message"}, {"role", "assistant"}}
                                        : Json{{"type", "reasoning"}, {"summary", Json::array()}});
    json["content"] = is_done ? Json::array({content(part)}) : Json::array();
    return json;
  }

  void add_event(Call& call, const std::string& type, const Json& members) {
    Json event{{"type", "response." + type}, {"sequence_number", events_++}};
    event.update(members);
    call.add_typed_event(event);
  }

  void add_item_event(Call& call, int index, Kind kind, const std::string& type, Json members) {
    members.update({{"item_id", item_id(index, kind)}, {"output_index", index}});
    if (kind != Kind::call) members["content_index"] = 0;
    if (type.starts_with("output_text")) members["logprobs"] = Json::array();
    add_event(call, type, members);
  }

  static std::string event_prefix(Kind kind) {
    return kind == Kind::text   ? "output_text"
           : kind == Kind::call ? "function_call_arguments"
                                : "reasoning_text";
  }

  void open(Call& call, int index, const reply::Part& empty) override {
    add_event(call, "output_item.added",
              {{"output_index", index}, {"item", item(index, empty, /*is_done=*/false)}});
    if (empty.kind != Kind::call)
      add_item_event(call, index, empty.kind, "content_part.added", {{"part", content(empty)}});
  }

  void add_delta(Call& call, int index, const reply::Part& addition) override {
    add_item_event(call, index, addition.kind, event_prefix(addition.kind) + ".delta",
                   {{"delta", addition.text + addition.call.arguments}});
  }

  void close(Call& call, int index, const reply::Part& whole) override {
    const bool is_call = whole.kind == Kind::call;
    add_item_event(call, index, whole.kind, event_prefix(whole.kind) + ".done",
                   is_call ? Json{{"name", whole.call.name}, {"arguments", whole.call.arguments}}
                           : Json{{"text", whole.text}});
    if (!is_call) add_item_event(call, index, whole.kind, "content_part.done", {{"part", content(whole)}});
    add_event(call, "output_item.done",
              {{"output_index", index}, {"item", item(index, whole, /*is_done=*/true)}});
  }

  void end_answer(Call& call, const Choice& choice) override {
    add_event(call, choice.is_cut_off ? "incomplete" : "completed",
              {{"response", whole({&choice, 1}, call.usage)}});
  }

  std::string key_;
  Json response_;
  int events_ = 0;
};

// The Responses API splits one assistant turn into items: its reasoning, its text and each tool call. This
// joins them into one message.
void read_item(const Field& item, std::vector<Message>& messages) {
  const std::string type =
      item.required()["type"]
          ? item["type"].one_of({"message", "reasoning", "function_call", "function_call_output"})
          : "message";
  const auto current_message = [&](const char* role) -> Message& {
    return !messages.empty() && messages.back().role == role ? messages.back()
                                                             : messages.emplace_back(Message{role});
  };
  if (type == "reasoning") {
    current_message("assistant").reasoning +=
        read_content(item[item["content"].is_blank() ? "summary" : "content"]);
  } else if (type == "function_call") {
    current_message("assistant")
        .tool_calls.push_back(
            {item["call_id"].string(), item["name"].string(), read_arguments(item["arguments"])});
  } else if (type == "function_call_output") {
    messages.push_back({.role = "tool",
                        .content = read_content(item["output"].required()),
                        .tool_call_id = item["call_id"].string()});
  } else if (const std::string& role = item["role"].one_of({"user", "assistant", "system", "developer"});
             role == "user") {
    messages.push_back({role, read_content(item["content"].required())});
  } else {
    std::string& text = current_message(role == "assistant" ? "assistant" : "system").content;
    text += (text.empty() ? "" : "\n\n") + read_content(item["content"].required());
  }
}

// Agents list OpenAI's hosted tools, such as web search, beside their own functions. They work without them,
// so hosted tools are ignored, unless there is no function.
void read_function_tools(Body& body, Conversation& conversation) {
  const std::vector<Field> tools = body["tools"].items();
  for (const Field& tool : tools) {
    if (const std::string& type = tool.required()["type"].string(); type == "function") {
      conversation.add_tool(tool, tool["parameters"]);
    } else {
      body.note_ignored("tools." + type);
    }
  }
  if (!tools.empty() && conversation.tools.empty()) tools.front()["type"].one_of({"function"});
  conversation.parallel_calls = body["parallel_tool_calls"].boolean_or(true);
  read_tool_choice(body["tool_choice"], conversation);
}

}  // namespace

Work responses(Body& body, const Model& model) {
  Task task = read_task(body, model);
  body.forbid({"previous_response_id", "conversation", "prompt", "background"},
              "the server stores nothing, so send the whole conversation as input");
  body.forbid({"top_logprobs"}, "use /v1/chat/completions");
  body.forbid({"moderation"});
  // max_tool_calls limits only OpenAI's hosted tools.
  body.accept_unused({"stream_options", "max_tool_calls"});
  if (body["truncation"]) body["truncation"].one_of({"disabled"});
  for (const Field& extra : body["include"].items()) body.note_ignored("include." + extra.string());
  if (body["text"]["verbosity"]) body.note_ignored("text.verbosity");
  read_max_tokens(body["max_output_tokens"], task);

  Conversation conversation;
  std::vector<Message>& messages = conversation.chat.messages;
  if (const std::string text = body["instructions"].string_or(""); !text.empty())
    messages.push_back({"system", text});
  if (const Field input = body["input"]; input.required().is_string()) {
    messages.push_back({"user", input.string()});
  } else {
    for (const Field& item : input.items()) read_item(item, messages);
  }
  read_function_tools(body, conversation);
  read_format(body["text"]["format"], body["text"]["format"]["schema"], conversation);
  conversation.read_effort(body["reasoning"]["effort"]);
  conversation.read_template_variables(body);
  conversation.apply(task, model);
  return make_work(std::move(task), std::make_shared<ResponseWriter>(body, model), model);
}

}  // namespace octavo::server::api
