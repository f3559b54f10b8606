// The requests of OpenAI's /v1/responses.

#include <algorithm>

#include "formats/json_object.h"
#include "server/api/chat_request.h"
#include "server/api/content.h"
#include "server/api/privacy.h"
#include "server/api/response_object.h"

namespace octavo::server::api {
namespace {

// Each reference may stand for a long text, so a small request could otherwise fill the memory.
constexpr std::size_t kMaxReferencedBytes = std::size_t{16} << 20U;

// Agents list these hosted tools beside their own whatever the model is, and work without them.
bool is_dispensable(std::string_view type) {
  return type.starts_with("web_search") || type == "image_generation" || type == "tool_search";
}

// Reads a request's tools and its input into a conversation.
class InputReader {
 public:
  InputReader(Body& body, const Model& model, std::string caller, ChatRequest& conversation)
      : body_(body),
        model_(model),
        caller_(std::move(caller)),
        conversation_(conversation),
        messages_(conversation.chat.messages),
        history_(body, Unreadable::replace),
        question_(body, Unreadable::refuse) {}

  void read() {
    const std::vector<Field> tools = body_["tools"].items();
    for (const Field& tool : tools) read_tool(tool, {}, /*may_repeat=*/false);
    if (!tools.empty() && conversation_.tools.empty())
      tools.front()["type"].one_of({"function", "custom", "namespace"});

    if (std::string text = question_.instructions(body_["instructions"]); !text.empty())
      messages_.push_back({"system", std::move(text)});
    if (const Field previous = body_["previous_response_id"]; !previous.is_blank())
      read_earlier_responses(previous);
    const Field input = body_["input"];
    if (input.required().is_string()) return messages_.push_back({"user", input.string()});
    const std::vector<Field> items = input.items();
    const std::size_t newest = newest_user_message(items);
    for (std::size_t index = 0; index < items.size(); ++index)
      read_item(items[index], index == newest || index + 1 == items.size() ? question_ : history_);
  }

 private:
  // Each stored response has its own input and output, and the id of the one before. As in OpenAI's API,
  // their instructions are not carried over.
  void read_earlier_responses(const Field& newest) {
    std::vector<Json> chain;
    for (std::string id = newest.string(); !id.empty(); id = chain.back()["previous"]) {
      const auto text = id.starts_with("resp_") ? model_.items.find({caller_, id}) : std::nullopt;
      std::optional<Json> stored = text ? formats::parse_json_object(*text) : std::nullopt;
      if (!stored) {
        throw Refusal(400,
                      "previous_response_id names a response that is not stored, or no longer; send the "
                      "whole conversation as input",
                      "previous_response_id", "previous_response_not_found");
      }
      chain.push_back(std::move(*stored));
    }
    for (auto stored = chain.rbegin(); stored != chain.rend(); ++stored) {
      for (const Json& item : (*stored)["items"]) read_item(Field(&item, "input"), history_);
    }
  }

  void read_tool(const Field& tool, const ToolGroup& group, bool may_repeat) {
    const Field type = tool.required()["type"];
    if (is_dispensable(type.string())) {
      tool.accept_all();
      return body_.note_ignored("tools." + type.string());
    }
    if (type.one_of({"function", "custom", "namespace"}) == "namespace") {
      if (!group.name.empty()) type.refuse("is a namespace inside another; list its tools in one");
      ToolGroup inner{tool["name"].string(), tool["description"].string_or("")};
      for (const Field& member : tool["tools"].items()) {
        read_tool(member, inner, may_repeat);
        inner.description.clear();  // The model needs to read it only once.
      }
    } else if (may_repeat && std::ranges::count(conversation_.tools, group.qualify(tool["name"].string()),
                                                &reply::Tool::name) > 0) {
      tool.accept_all();
    } else if (type.is("custom")) {
      conversation_.add_custom_tool(tool, body_, group);
    } else {
      conversation_.add_tool(tool, tool["parameters"], nullptr, group);
    }
  }

  // The API splits one assistant turn into items: its reasoning, its text and each tool call. They make one
  // message.
  Message& current(const char* role) {
    return !messages_.empty() && messages_.back().role == role ? messages_.back()
                                                               : messages_.emplace_back(Message{role});
  }

  void add_text(const char* role, const std::string& text) {
    std::string& content = current(role).content;
    content.append(content.empty() ? "" : "\n\n").append(text);
  }

  void read_message(const Field& item, const ContentReader& reader) {
    const std::string& role = item["role"].one_of({"user", "assistant", "system", "developer"});
    const Field content = item["content"];
    if (role == "user") {
      messages_.push_back({role, reader.text(content.required()) + reader.attachments(item)});
    } else if (role == "assistant") {
      add_text("assistant", history_.text(content) + history_.attachments(item));
    } else {
      add_text("system", reader.instructions(content.required()) + reader.attachments(item));
    }
  }

  void read_call(const Field& item, std::string arguments) {
    const ToolGroup group{item["namespace"].string_or("")};
    current("assistant")
        .tool_calls.push_back(
            {item["call_id"].string_or(""), group.qualify(item["name"].string()), std::move(arguments)});
  }

  void read_reference(const Field& id) {
    const auto text = model_.items.find({caller_, id.string()});
    if (const auto item = text ? formats::parse_json_object(*text) : std::nullopt) {
      referenced_bytes_ += text->size();
      if (referenced_bytes_ > kMaxReferencedBytes)
        id.refuse("brings the referenced items to more than 16 MiB; send fewer");
      return read_item(Field(&*item, "input"), history_);
    }
    body_.note_changed("unknown_item_left_out");
    if (!id.string().starts_with("rs_")) add_text("assistant", "[An earlier item is no longer available.]");
  }

  void read_item(const Field& item, const ContentReader& reader) {
    item.required().accept_unused({"id", "status", "phase", "caller"});
    const std::string type =
        item["type"].string_or(item["id"] && !item["role"] ? "item_reference" : "message");
    if (type == "message") return read_message(item, reader);
    if (type == "item_reference") return read_reference(item["id"]);
    if (type == "function_call") return read_call(item, history_.arguments(item["arguments"]));
    if (type == "custom_tool_call") return read_call(item, custom_arguments(item["input"]));
    if (type == "reasoning") {
      item.accept_unused({"summary", "encrypted_content"});
      const std::string text = history_.text(item[item["content"].is_blank() ? "summary" : "content"]);
      if (!text.empty()) current("assistant").reasoning += text;
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      item.accept_unused({"name", "namespace"});
      messages_.push_back({.role = "tool",
                           .content = history_.result(item["output"]),
                           .tool_call_id = item["call_id"].string_or("")});
    } else if (type == "additional_tools" || type == "tool_search_output") {
      item.accept_all();
      for (const Field& tool : item["tools"].items()) read_tool(tool, {}, /*may_repeat=*/true);
    } else {
      read_foreign_item(item, type, reader);
    }
  }

  // A history that began with another server may hold the calls of hosted tools, and their results.
  void read_foreign_item(const Field& item, const std::string& type, const ContentReader& reader) {
    if (type == "configuration_update")
      item["type"].refuse("is not supported; change the request's own fields");
    item.accept_all();
    if (type.ends_with("_output")) {
      messages_.push_back(
          {.role = "tool",
           .content = item["output"] ? history_.result(item["output"]) : history_.placeholder(item, type),
           .tool_call_id = item["call_id"].string_or("")});
    } else {
      add_text("assistant", (type.ends_with("_call") ? history_ : reader).placeholder(item["type"], type));
    }
  }

  Body& body_;
  const Model& model_;
  std::string caller_;
  ChatRequest& conversation_;
  std::vector<Message>& messages_;
  ContentReader history_, question_;
  std::size_t referenced_bytes_ = 0;
};

Task read_response_task(Body& body, const Model& model) {
  Task task = read_task(body, model);
  body.forbid({"conversation", "prompt", "background"},
              "use previous_response_id, or send the whole conversation as input");
  body.forbid({"top_logprobs"}, "use /v1/chat/completions");
  body.forbid({"moderation"});
  // max_tool_calls limits only OpenAI's hosted tools.
  body.accept_unused({"stream_options", "max_tool_calls"});
  if (body["truncation"]) body["truncation"].one_of({"disabled"});
  for (const Field& extra : body["include"].items()) body.note_ignored("include." + extra.string());
  read_max_tokens(body["max_output_tokens"], task);
  task.only_prefills = body["prompt_cache_options"]["prewarm"].boolean_or(false);
  return task;
}

ChatRequest read_response_conversation(Body& body, const Model& model, const std::string& caller) {
  ChatRequest conversation;
  InputReader(body, model, caller, conversation).read();
  conversation.parallel_calls = body["parallel_tool_calls"].boolean_or(true);
  read_tool_choice(body["tool_choice"], conversation);
  read_format(body["text"]["format"], body["text"]["format"]["schema"], conversation);
  conversation.read_thinking(body);
  return conversation;
}

}  // namespace

Work count_response_tokens(Body& body, const Model& model) {
  ChatRequest conversation = read_response_conversation(body, model, read_privacy(body).caller);
  return immediate_response(
      {{"object", "response.input_tokens"}, {"input_tokens", conversation.tokenize(body, model).size()}});
}

Work responses(Body& body, const Model& model) {
  Task task = read_response_task(body, model);
  ChatRequest conversation = read_response_conversation(body, model, task.options.caller);
  try {
    conversation.prepare(task, body, model);
  } catch (const Refusal& refusal) {
    if (!task.streams || refusal.code != "context_length_exceeded") throw;
    // OpenAI reports this inside the stream, and only then does Codex compact its history.
    const auto fail_in_stream = [refusal](Call& call) {
      call.send_events();
      call.refuse(refusal);
    };
    return {.run = fail_in_stream,
            .queue = Work::Queue::none,
            .stream = make_response_writer(body, model, task)->protocol()};
  }
  auto writer = make_response_writer(body, model, task);
  return make_work(std::move(task), std::move(writer), body, model);
}

}  // namespace octavo::server::api
