#include "server/api/ollama/replies.h"

#include <fmt/chrono.h>

#include "formats/json_object.h"
#include "server/api/logprobs.h"
#include "server/api/timings.h"

namespace octavo::server::api {
namespace {

Json reply_line(const std::string& name, Reply reply, std::span<const reply::Part> parts) {
  Json line{{"model", name}, {"created_at", rfc3339(std::chrono::system_clock::now())}};
  Json& holder = reply == Reply::chat ? line["message"] = {{"role", "assistant"}} : line;
  holder[reply == Reply::chat ? "content" : "response"] = joined(parts, reply::Part::Kind::text);
  if (std::string thinking = joined(parts, reply::Part::Kind::reasoning); !thinking.empty())
    holder["thinking"] = std::move(thinking);
  line["done"] = false;
  return line;
}

// Ollama gives a call only once it is whole, so one that is cut off is left out.
Json ollama_calls(const Choice& choice) {
  Json calls = Json::array();
  for (const reply::Part& part : choice.parts) {
    if (part.kind != reply::Part::Kind::call) continue;
    if (const std::optional<Json> arguments = formats::parse_json_object(part.call.arguments)) {
      calls.push_back(
          {{"id", part.call.id},
           {"function", {{"index", calls.size()}, {"name", part.call.name}, {"arguments", *arguments}}}});
    }
  }
  return calls;
}

class OllamaWriter final : public Writer {
 public:
  OllamaWriter(std::string name, const Model& model, const Task& task, Reply reply)
      : name_(std::move(name)), model_(model), reply_(reply), seed_(task.seed) {
    if (reply == Reply::text_with_context) context_ = task.prompts.front();
  }

  Json whole(std::span<const Choice> choices, const Usage& usage) override {
    const Choice& choice = choices.front();
    Json line = scored_line(choice.parts, choice.tokens);
    if (Json calls = ollama_calls(choice); !calls.empty()) line["message"]["tool_calls"] = std::move(calls);
    return finished(std::move(line), choice, usage);
  }

  StreamProtocol protocol() const override {
    return {.keep_alive = reply_line(name_, reply_, {}), .is_json_lines = true};
  }

  void update(Call& call, int /*choice*/, std::span<const reply::Part> parts,
              std::span<const ScoredToken> tokens) override {
    const auto has_text = [](const reply::Part& part) {
      return part.kind == reply::Part::Kind::text || part.kind == reply::Part::Kind::reasoning;
    };
    if (std::ranges::any_of(parts, has_text) || !tokens.empty()) call.add_event(scored_line(parts, tokens));
  }

  void end(Call& call, std::span<const Choice> choices) override {
    if (Json calls = ollama_calls(choices.front()); !calls.empty()) {
      Json line = scored_line({}, {});
      line["message"]["tool_calls"] = std::move(calls);
      call.add_event(std::move(line));
    }
    call.add_event(finished(scored_line({}, {}), choices.front(), call.usage));
  }

 private:
  Json scored_line(std::span<const reply::Part> parts, std::span<const ScoredToken> tokens) const {
    Json line = reply_line(name_, reply_, parts);
    if (!tokens.empty()) line["logprobs"] = logprobs_json(tokens, model_.tokenizer);
    return line;
  }

  Json finished(Json line, const Choice& choice, const Usage& usage) {
    line.update({{"done", true}, {"done_reason", choice.is_cut_off ? "length" : "stop"}});
    if (reply_ == Reply::text_with_context) {
      context_.insert(context_.end(), choice.token_ids.begin(), choice.token_ids.end());
      line["context"] = context_;
    }
    line.update({{"total_duration", nanoseconds(usage.total_ms)},
                 {"load_duration", nanoseconds(usage.load_ms)},
                 {"prompt_eval_count", usage.prompt_tokens},
                 {"prompt_eval_cached_count", usage.cached_tokens},
                 {"prompt_eval_duration", nanoseconds(usage.prefill_ms)},
                 {"eval_count", usage.output_tokens},
                 // Clients divide the count by this time, so it covers the first token too.
                 {"eval_duration",
                  nanoseconds(usage.decoded > 0 ? usage.decode_ms * usage.output_tokens / usage.decoded
                                                : usage.prefill_ms)},
                 {"seed", seed_}});
    return with_cache_miss(std::move(line), usage);
  }

  std::string name_;
  const Model& model_;
  Reply reply_;
  std::uint64_t seed_;
  std::vector<Token> context_;
};

}  // namespace

std::string rfc3339(std::chrono::system_clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(seconds)),
                     std::chrono::duration_cast<std::chrono::microseconds>(time - seconds).count());
}

std::string name_to_echo(Body& body, const std::string& served_name) {
  constexpr std::size_t kLongestEcho = 256;  // Each line of a stream repeats it.
  const std::string given = model_name(body);
  return given.empty() || given.size() > kLongestEcho ? served_name : given;
}

std::shared_ptr<Writer> make_ollama_writer(Body& body, const Model& model, const Task& task, Reply reply) {
  return std::make_shared<OllamaWriter>(name_to_echo(body, model.name), model, task, reply);
}

Json loading_reply(Body& body, const std::string& served_name, Reply reply, const char* reason) {
  body.accept_unused({"messages", "prompt", "stream", "options", "think", "tools", "format", "system",
                      "template", "suffix", "raw"});
  Json line = reply_line(name_to_echo(body, served_name), reply, {});
  line.update({{"done", true}, {"done_reason", reason}});
  return line;
}

}  // namespace octavo::server::api
