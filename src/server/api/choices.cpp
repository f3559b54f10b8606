#include "server/api/choices.h"

#include <fmt/core.h>

#include "base/text_file.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

// A token that is not valid UTF-8 by itself is written in OpenAI's notation, as in bytes:\xf0\x9f.
std::string token_text(std::string_view bytes) {
  if (base::is_utf8(bytes)) return std::string(bytes);
  std::string text = "bytes:";
  for (const unsigned char byte : bytes) text += fmt::format("\\x{:02x}", byte);
  return text;
}

std::string joined(std::span<const reply::Part> parts, Kind kind) {
  std::string text;
  for (const reply::Part& part : parts) text += part.kind == kind ? part.text : "";
  return text;
}

Json usage_json(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.output_tokens},
          {"total_tokens", usage.prompt_tokens + usage.output_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
}

// The field names are llama-server's, which existing chat front ends understand.
Json timings_json(const Usage& usage) {
  const auto per_second = [](int count, double ms) { return ms > 0 ? count * 1000.0 / ms : 0; };
  const int computed = usage.prompt_tokens - usage.cached_tokens;
  return {{"cache_n", usage.cached_tokens},
          {"prompt_n", computed},
          {"replayed_n", usage.replayed_tokens},
          {"prompt_ms", usage.prefill_ms},
          {"prompt_per_second", per_second(computed, usage.prefill_ms)},
          {"predicted_n", usage.output_tokens},
          {"predicted_ms", usage.decode_ms},
          {"predicted_per_second", per_second(usage.decoded, usage.decode_ms)},
          {"draft_n", usage.proposed},
          {"draft_n_accepted", usage.accepted}};
}

// The part that chat completions and text completions share: a list of choices, sent as one object or
// streamed in chunks.
class ChoicesWriter : public Writer {
 public:
  ChoicesWriter(Body& body, const Model& model, const Task& task, bool is_chat)
      : model_(model),
        is_chat_(is_chat),
        has_logprobs_(task.has_logprobs),
        streams_usage_(body["stream_options"]["include_usage"].boolean_or(false)),
        id_(make_id(is_chat ? "chatcmpl-" : "cmpl-")),
        seed_(task.seed) {}

  Json whole(std::span<const Choice> choices, const Usage& usage) final {
    Json list = Json::array();
    for (const Choice& choice : choices) {
      const int index = static_cast<int>(list.size());
      list.push_back(entry(index, whole_content(index, choice), choice.tokens, &choice));
    }
    Json json = envelope(is_chat_ ? "chat.completion" : "text_completion", std::move(list));
    json["usage"] = usage_json(usage);
    json["timings"] = timings_json(usage);
    return json;
  }

  void update(Call& call, int choice, std::span<const reply::Part> parts,
              std::span<const ScoredToken> tokens) final {
    if (!parts.empty() || (has_logprobs_ && !tokens.empty()))
      call.add_event(chunk(entry(choice, new_content(choice, parts), tokens)));
  }

  void end(Call& call, std::span<const Choice> choices) final {
    std::vector<Json> chunks;
    chunks.reserve(choices.size() + 1);
    for (int index = 0; index < std::ssize(choices); ++index)
      chunks.push_back(chunk(entry(index, new_content(index, {}), {}, &choices[index])));
    if (streams_usage_) chunks.emplace_back(chunk(nullptr))["usage"] = usage_json(call.usage);
    chunks.back()["timings"] = timings_json(call.usage);
    for (Json& last : chunks) call.add_event(std::move(last));
    call.add_event("[DONE]");
  }

 protected:
  // Each returns an object whose only member holds the choice's content: "message", "delta" or "text".
  virtual Json whole_content(int index, const Choice& choice) = 0;
  virtual Json new_content(int index, std::span<const reply::Part> parts) = 0;

  virtual Json logprobs(std::span<const ScoredToken> tokens) const = 0;

  Json entry(int index, const Json& content, std::span<const ScoredToken> tokens,
             const Choice* finished = nullptr) const {
    Json json{{"index", index}};
    json.update(content);
    json["logprobs"] =
        has_logprobs_ && (!tokens.empty() || content.contains("message")) ? logprobs(tokens) : Json();
    json["finish_reason"] = finished == nullptr ? Json()
                                                : Json(finished->is_cut_off         ? "length"
                                                       : finished->awaits_results() ? "tool_calls"
                                                                                    : "stop");
    return json;
  }

  Json chunk(const Json& entry) const {
    Json json = envelope(is_chat_ ? "chat.completion.chunk" : "text_completion",
                         entry.is_null() ? Json::array() : Json::array({entry}));
    if (streams_usage_) json["usage"] = nullptr;
    return json;
  }

  std::string_view bytes(Token token) const { return model_.tokenizer.bytes(token); }

 private:
  Json envelope(const char* object, Json choices) const {
    return {{"id", id_},           {"object", object},
            {"created", created_}, {"model", model_.name},
            {"seed", seed_},       {"choices", std::move(choices)}};
  }

  const Model& model_;
  bool is_chat_, has_logprobs_, streams_usage_;
  std::string id_;
  std::uint64_t seed_;
  std::time_t created_ = std::time(nullptr);
};

class ChatWriter final : public ChoicesWriter {
 public:
  ChatWriter(Body& body, const Model& model, const Task& task)
      : ChoicesWriter(body, model, task, /*is_chat=*/true),
        tools_(task.client_tools),
        streamed_calls_(task.samples) {}

  void begin(Call& call) override {
    for (int index = 0; index < std::ssize(streamed_calls_); ++index)
      call.add_event(chunk(entry(index, {{"delta", {{"role", "assistant"}, {"content", ""}}}}, {})));
  }

 private:
  struct StreamedCalls {
    int count = 0;
    bool last_is_custom = false;
  };

  Json call_json(const ToolCall& call) const {
    if (tools_(call.name).is_custom)
      return {
          {"id", call.id}, {"type", "custom"}, {"custom", {{"name", call.name}, {"input", call.arguments}}}};
    return {{"id", call.id},
            {"type", "function"},
            {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
  }

  static Json texts(std::span<const reply::Part> parts) {
    Json json = Json::object();
    for (const auto& [key, kind] :
         {std::pair("content", Kind::text), {"reasoning_content", Kind::reasoning}}) {
      if (std::string text = joined(parts, kind); !text.empty()) json[key] = std::move(text);
    }
    return json;
  }

  Json whole_content(int /*index*/, const Choice& choice) override {
    Json json{{"role", "assistant"}, {"content", choice.has_calls ? Json() : Json("")}};
    json.update(texts(choice.parts));
    for (const reply::Part& part : choice.parts) {
      if (part.kind == Kind::call) json["tool_calls"].push_back(call_json(part.call));
    }
    return {{"message", json}};
  }

  Json new_content(int index, std::span<const reply::Part> parts) override {
    Json json = texts(parts);
    StreamedCalls& calls = streamed_calls_[index];
    for (const reply::Part& part : parts) {
      Json call;
      if (part.kind == Kind::call) {
        calls = {.count = calls.count + 1, .last_is_custom = tools_(part.call.name).is_custom};
        call = call_json(part.call);
      } else if (part.kind != Kind::arguments) {
        continue;
      } else if (calls.last_is_custom) {
        call["custom"]["input"] = part.text;
      } else {
        call["function"]["arguments"] = part.text;
      }
      call["index"] = calls.count - 1;
      json["tool_calls"].push_back(std::move(call));
    }
    return {{"delta", json}};
  }

  Json logprobs(std::span<const ScoredToken> tokens) const override {
    const auto describe = [&](Token token, float logprob) {
      const std::string_view token_bytes = bytes(token);
      return Json{{"token", token_text(token_bytes)},
                  {"logprob", logprob},
                  {"bytes", std::vector<std::uint8_t>(token_bytes.begin(), token_bytes.end())}};
    };
    Json content = Json::array();
    for (const ScoredToken& scored : tokens) {
      Json& top = content.emplace_back(describe(scored.token, scored.logprob))["top_logprobs"] =
          Json::array();
      for (const Alternative& other : scored.alternatives)
        top.push_back(describe(other.token, other.logprob));
    }
    return {{"content", content}};
  }

  ClientTools tools_;
  std::vector<StreamedCalls> streamed_calls_;  // Those sent so far in each choice.
};

class TextWriter final : public ChoicesWriter {
 public:
  TextWriter(Body& body, const Model& model, const Task& task, std::vector<std::string> echoes)
      : ChoicesWriter(body, model, task, /*is_chat=*/false),
        echoes_(std::move(echoes)),
        samples_(task.samples) {}

  void begin(Call& call) override {
    for (int index = 0; index < std::ssize(echoes_) * samples_; ++index)
      call.add_event(chunk(entry(index, {{"text", echoes_[index / samples_]}}, {})));
  }

 private:
  Json whole_content(int index, const Choice& choice) override {
    return {{"text", (echoes_.empty() ? "" : echoes_[index / samples_]) + joined(choice.parts, Kind::text)}};
  }

  Json new_content(int /*index*/, std::span<const reply::Part> parts) override {
    return {{"text", joined(parts, Kind::text)}};
  }

  Json logprobs(std::span<const ScoredToken> tokens) const override {
    Json json;
    for (const ScoredToken& scored : tokens) {
      json["tokens"].push_back(token_text(bytes(scored.token)));
      json["token_logprobs"].push_back(scored.logprob);
      json["text_offset"].push_back(scored.offset);
      Json& top = json["top_logprobs"].emplace_back(Json::object());
      for (const Alternative& other : scored.alternatives)
        top.emplace(token_text(bytes(other.token)), other.logprob);
      top.emplace(token_text(bytes(scored.token)), scored.logprob);
    }
    return json;
  }

  std::vector<std::string> echoes_;
  int samples_;
};

}  // namespace

std::shared_ptr<Writer> make_chat_writer(Body& body, const Model& model, const Task& task) {
  return std::make_shared<ChatWriter>(body, model, task);
}

std::shared_ptr<Writer> make_text_writer(Body& body, const Model& model, const Task& task,
                                         std::vector<std::string> echoes) {
  return std::make_shared<TextWriter>(body, model, task, std::move(echoes));
}

}  // namespace octavo::server::api
