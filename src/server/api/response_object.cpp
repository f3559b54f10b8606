#include "server/api/response_object.h"

#include <fmt/core.h>

#include "formats/exact_json.h"
#include "server/api/block_writer.h"
#include "server/api/timings.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

Json response_event(const std::string& type, Json response) {
  return {{"type", "response." + type}, {"response", std::move(response)}};
}

// Codex reads only response.failed, and retries unless the code is one that it knows to be final.
std::vector<Json> failure_events(Json response, const Refusal& refusal) {
  const char* code = refusal.code == "context_length_exceeded" ? "context_length_exceeded"
                     : refusal.status == 429                   ? "rate_limit_exceeded"
                     : refusal.status < 500                    ? "invalid_prompt"
                                                               : "server_error";
  response["status"] = "failed";
  response["error"] = {{"code", code}, {"message", refusal.what()}};
  std::vector<Json> events;
  events.push_back({{"type", "error"},
                    {"code", code},
                    {"message", refusal.what()},
                    {"param", refusal.parameter.empty() ? Json() : Json(refusal.parameter)}});
  events.push_back(response_event("failed", std::move(response)));
  return events;
}

class ResponseWriter final : public BlockWriter {
 public:
  // The response object echoes many of the request's fields.
  ResponseWriter(Body& body, const Model& model, const Task& task)
      : model_(model),
        tools_(task.client_tools),
        caller_(task.options.caller),
        keeps_items_(body["store"].boolean_or(true) && task.options.retention != Retention::none),
        key_(make_id("")) {
    response_ = {{"id", "resp_" + key_},
                 {"object", "response"},
                 {"created_at", std::time(nullptr)},
                 {"model", task.model_name},
                 {"seed", task.seed},
                 {"status", "in_progress"},
                 {"error", nullptr},
                 {"incomplete_details", nullptr},
                 {"output", Json::array()},
                 {"usage", nullptr},
                 {"store", keeps_items_},
                 {"tools", Json::array()},
                 {"tool_choice", "auto"},
                 {"parallel_tool_calls", true}};
    brief_response_ = response_;
    if (const Field input = body["input"]; keeps_items_) {
      stored_ = {
          {"previous", body["previous_response_id"].string_or("")},
          {"items", input.is_string() ? Json::array({Json{{"role", "user"}, {"content", input.json()}}})
                                      : input.json()}};
    }
    for (const char* key :
         {"tools", "tool_choice", "parallel_tool_calls", "instructions", "previous_response_id",
          "max_output_tokens", "metadata", "temperature", "top_p", "text", "reasoning"}) {
      if (const Field field = body[key]) response_[key] = field.json();
    }
  }

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    Json json = response_;
    const Choice& choice = choices.front();
    json["status"] = choice.is_cut_off ? "incomplete" : "completed";
    if (choice.is_cut_off) json["incomplete_details"] = {{"reason", "max_output_tokens"}};
    for (int index = 0; index < std::ssize(choice.parts); ++index) {
      const bool is_whole = index + 1 < std::ssize(choice.parts) || choice.last_part_is_whole();
      json["output"].push_back(finished_item(index, choice.parts[index], is_whole));
    }
    json["usage"] = {
        {"input_tokens", usage.prompt_tokens},
        {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", usage.output_tokens},
        {"output_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}},
        {"total_tokens", usage.prompt_tokens + usage.output_tokens}};
    if (keeps_items_) {
      for (const Json& item : json["output"]) stored_["items"].push_back(item);
      model_.items.add({caller_, json["id"]}, formats::dump_exact_json(stored_));
    }
    return with_cache_miss(std::move(json), usage);
  }

  // Codex's idle timer counts only events, so a keep-alive is one.
  StreamProtocol protocol() const override {
    return {.opening = {response_event("created", response_), response_event("in_progress", response_)},
            .keep_alive = response_event("in_progress", brief_response_),
            .has_sequence_numbers = true,
            .failure = std::bind_front(failure_events, brief_response_)};
  }

 private:
  // What the API calls a part and its pieces.
  struct Names {
    const char *id_prefix, *item_type, *event_prefix, *text_key;
  };

  Names names(const reply::Part& part) const {
    if (part.kind == Kind::text) return {"msg", "message", "output_text", "text"};
    if (part.kind == Kind::reasoning) return {"rs", "reasoning", "reasoning_text", "text"};
    if (tools_(part.call.name).is_custom)
      return {"ctc", "custom_tool_call", "custom_tool_call_input", "input"};
    return {"fc", "function_call", "function_call_arguments", "arguments"};
  }

  std::string item_id(int index, const reply::Part& part) const {
    return fmt::format("{}_{}{}", names(part).id_prefix, key_, index);
  }

  static Json content(const reply::Part& part) {
    if (part.kind == Kind::reasoning) return {{"type", "reasoning_text"}, {"text", part.text}};
    return {{"type", "output_text"}, {"text", part.text}, {"annotations", Json::array()}};
  }

  Json item(int index, const reply::Part& part, const char* status) const {
    Json json{{"id", item_id(index, part)}, {"status", status}, {"type", names(part).item_type}};
    if (part.kind == Kind::call) {
      const ClientTool tool = tools_(part.call.name);
      json.update(
          {{"call_id", part.call.id}, {"name", tool.name}, {names(part).text_key, part.call.arguments}});
      if (!tool.group.empty()) json["namespace"] = tool.group;
      return json;
    }
    json.update(part.kind == Kind::text ? Json{{"role", "assistant"}} : Json{{"summary", Json::array()}});
    json["content"] = part.text.empty() ? Json::array() : Json::array({content(part)});
    return json;
  }

  Json finished_item(int index, const reply::Part& part, bool is_whole) const {
    Json json = item(index, part, is_whole ? "completed" : "incomplete");
    if (keeps_items_) model_.items.add({caller_, item_id(index, part)}, formats::dump_exact_json(json));
    return json;
  }

  void add_item_event(Call& call, int index, const reply::Part& part, const std::string& type,
                      const Json& members) const {
    Json event{{"type", "response." + type}, {"item_id", item_id(index, part)}, {"output_index", index}};
    event.update(members);
    if (part.kind != Kind::call) event["content_index"] = 0;
    if (type.starts_with("output_text")) event["logprobs"] = Json::array();
    call.add_event(std::move(event));
  }

  void open(Call& call, int index, const reply::Part& empty) override {
    call.add_event({{"type", "response.output_item.added"},
                    {"output_index", index},
                    {"item", item(index, empty, "in_progress")}});
    if (empty.kind != Kind::call)
      add_item_event(call, index, empty, "content_part.added", {{"part", content(empty)}});
  }

  void add_delta(Call& call, int index, const reply::Part& block, const std::string& addition) override {
    add_item_event(call, index, block, fmt::format("{}.delta", names(block).event_prefix),
                   {{"delta", addition}});
  }

  void close(Call& call, int index, const reply::Part& block, bool is_whole) override {
    const bool is_call = block.kind == Kind::call;
    Json members{{names(block).text_key, is_call ? block.call.arguments : block.text}};
    if (is_call) members["name"] = tools_(block.call.name).name;
    add_item_event(call, index, block, fmt::format("{}.done", names(block).event_prefix), members);
    if (!is_call) add_item_event(call, index, block, "content_part.done", {{"part", content(block)}});
    call.add_event({{"type", "response.output_item.done"},
                    {"output_index", index},
                    {"item", finished_item(index, block, is_whole)}});
  }

  void end_answer(Call& call, const Choice& choice) override {
    call.add_event(
        response_event(choice.is_cut_off ? "incomplete" : "completed", whole({&choice, 1}, call.usage)));
  }

  const Model& model_;
  ClientTools tools_;
  std::string caller_;
  bool keeps_items_;
  std::string key_;
  Json stored_;  // What a later request's previous_response_id finds.
  Json response_;
  Json brief_response_;  // Without the request's fields, which may be large.
};

}  // namespace

std::shared_ptr<Writer> make_response_writer(Body& body, const Model& model, const Task& task) {
  return std::make_shared<ResponseWriter>(body, model, task);
}

}  // namespace octavo::server::api
