#include "server/api/choices.h"

#include "server/api/logprobs.h"
#include "server/api/timings.h"

namespace octavo::server::api {
namespace {

using Kind = reply::Part::Kind;

Json usage_json(const Usage& usage) {
  return {{"prompt_tokens", usage.prompt_tokens},
          {"completion_tokens", usage.output_tokens},
          {"total_tokens", usage.prompt_tokens + usage.output_tokens},
          {"prompt_tokens_details", {{"cached_tokens", usage.cached_tokens}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage.reasoning_tokens}}}};
}

// The part that chat completions and text completions share: a list of choices, sent as one object or
// streamed in chunks.
class ChoicesWriter : public Writer {
 public:
  ChoicesWriter(Body& body, const Model& model, const Task& task, bool is_chat)
      : model_(model),
        model_name_(task.model_name),
        is_chat_(is_chat),
        has_logprobs_(task.has_logprobs),
        streams_usage_(body["stream_options"]["include_usage"].boolean_or(false)),
        id_(make_id(is_chat ? "chatcmpl-" : "cmpl-")),
        seed_(task.seed) {}

  Json whole(std::span<const Choice> choices, const Usage& usage) final {
    Json list = Json::array();
    for (const Choice& choice : choices) {
      const int index = static_cast<int>(list.size());
      std::vector<ScoredToken> tokens = choice.prompt;
      tokens.insert(tokens.end(), choice.tokens.begin(), choice.tokens.end());
      list.push_back(entry(index, whole_content(index, choice), tokens, &choice));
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

  const Tokenizer& tokenizer() const { return model_.tokenizer; }

 private:
  Json envelope(const char* object, Json choices) const {
    return {{"id", id_},           {"object", object},
            {"created", created_}, {"model", model_name_},
            {"seed", seed_},       {"choices", std::move(choices)}};
  }

  const Model& model_;
  std::string model_name_;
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

  // The keep-alive is an empty chunk, because OpenAI's Go client fails on an event that has only a comment.
  StreamProtocol protocol() const override {
    StreamProtocol events{.keep_alive = chunk(entry(0, {{"delta", Json::object()}}, {}))};
    for (int index = 0; index < std::ssize(streamed_calls_); ++index)
      events.opening.push_back(
          chunk(entry(index, {{"delta", {{"role", "assistant"}, {"content", ""}}}}, {})));
    return events;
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
    return {{"content", logprobs_json(tokens, tokenizer())}};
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

  StreamProtocol protocol() const override { return {.keep_alive = chunk(entry(0, {{"text", ""}}, {}))}; }

  void open_choice(Call& call, int index, const Choice& choice) override {
    if (!echoes_.empty())
      call.add_event(chunk(entry(index, {{"text", echoes_[index / samples_]}}, choice.prompt)));
  }

 private:
  Json whole_content(int index, const Choice& choice) override {
    return {{"text", (echoes_.empty() ? "" : echoes_[index / samples_]) + joined(choice.parts, Kind::text)}};
  }

  Json new_content(int /*index*/, std::span<const reply::Part> parts) override {
    return {{"text", joined(parts, Kind::text)}};
  }

  Json logprobs(std::span<const ScoredToken> tokens) const override {
    const auto text = [&](Token token) { return token_text(tokenizer().bytes(token)); };
    Json json;
    for (const ScoredToken& scored : tokens) {
      json["tokens"].push_back(text(scored.token));
      json["token_logprobs"].push_back(scored.is_first_of_prompt ? Json() : Json(scored.logprob));
      json["text_offset"].push_back(scored.offset);
      Json& top = json["top_logprobs"].emplace_back();
      if (scored.is_first_of_prompt) continue;
      for (const Alternative& other : scored.alternatives) top.emplace(text(other.token), other.logprob);
      top.emplace(text(scored.token), scored.logprob);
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
