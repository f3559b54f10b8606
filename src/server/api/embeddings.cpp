// OpenAI's /v1/embeddings, and Ollama's /api/embed and /api/embeddings.

#include "base/base64.h"
#include "server/api/endpoints.h"
#include "server/api/ollama/replies.h"
#include "server/api/privacy.h"
#include "server/api/unsupported.h"

namespace octavo::server::api {
namespace {

using Vectors = std::vector<std::vector<float>>;

// Texts, or else lists of token ids.
struct EmbeddingInput {
  EmbeddingInput() = default;
  EmbeddingInput(const Field& input, const Model& model) {
    model.check_count(input);
    const std::vector<Field> items = input.is_list() ? input.items() : std::vector{input};
    if (items.empty() || !std::ranges::all_of(items, &Field::is_string)) {
      tokens = model.read_prompts(input);
      return;
    }
    for (const Field& item : items) {
      if (item.is_blank()) item.refuse("is empty; give some text");
      texts.push_back(item.string());
    }
  }

  Embeddings run(Engine& engine, EmbedOptions options) const {
    if (!texts.empty()) return engine.embed_texts(texts, options);
    if (tokens.empty()) return {};
    options.truncate = false;
    Embeddings result{engine.embed(tokens, options)};
    for (const std::vector<Token>& one : tokens) result.tokens += std::ssize(one);
    return result;
  }

  std::vector<std::string> texts;
  std::vector<std::vector<Token>> tokens;
};

// `format` makes the response from the vectors. `truncates` is the protocol's default.
Work embedding_work(Body& body, const Model& model, EmbeddingInput input, bool truncates,
                    std::function<Json(const Vectors&, const Usage&)> format) {
  EmbedOptions options{.cache_salt = read_privacy(body).whole_salt(),
                       .truncate = body["truncate"].boolean_or(truncates),
                       .prompt_name = body["prompt_name"].string_or("")};
  if (const Field dimensions = body["dimensions"]) options.dimensions = dimensions.integer(1);
  refuse_unsupported_embedding_fields(body);
  return {[&model, options, input = std::move(input), format = std::move(format)](Call& call) mutable {
    options.cancel = call.abandoned();
    const Embeddings result = input.run(model.engine, options);
    if (options.cancel.stop_requested()) return;
    call.usage.prompt_tokens = static_cast<int>(result.tokens);
    call.usage.total_ms = call.age_ms();
    Json json = format(result.vectors, call.usage);
    report_truncated(result.truncated, call, json);
    call.respond(json);
  }};
}

// In Ollama's API, a request without a text only loads the model.
EmbeddingInput read_ollama_input(Body& body, const Field& input, const Model& model) {
  if (!body["options"].is_blank()) body.note_ignored("options");
  return input.is_blank() ? EmbeddingInput() : EmbeddingInput(input, model);
}

}  // namespace

void report_truncated(const std::vector<int>& indices, Call& call, Json& response) {
  if (indices.empty()) return;
  response["truncated"] = indices;
  call.changed += call.changed.empty() ? "input_truncated" : ",input_truncated";
}

Work embeddings(Body& body, const Model& model) {
  body.forbid({"truncate_prompt_tokens"}, "set truncate to true");
  // The API wants the floats little-endian, as they are on every machine that Octavo runs on.
  const bool as_base64 =
      body["encoding_format"] && body["encoding_format"].one_of({"float", "base64"}) == "base64";
  const auto format = [&model, as_base64](const Vectors& vectors, const Usage& usage) {
    Json data = Json::array();
    for (const std::vector<float>& vector : vectors) {
      data.push_back({{"object", "embedding"},
                      {"index", data.size()},
                      {"embedding",
                       as_base64 ? Json(base::to_base64(std::as_bytes(std::span(vector)))) : Json(vector)}});
    }
    return Json{{"object", "list"},
                {"data", std::move(data)},
                {"model", model.name},
                {"usage", {{"prompt_tokens", usage.prompt_tokens}, {"total_tokens", usage.prompt_tokens}}}};
  };
  return embedding_work(body, model, {body["input"], model}, /*truncates=*/false, format);
}

Work ollama_embed(Body& body, const Model& model) {
  const auto format = [name = name_to_echo(body, model.name)](const Vectors& vectors, const Usage& usage) {
    return Json{{"model", name},
                {"embeddings", vectors},
                {"total_duration", nanoseconds(usage.total_ms)},
                {"load_duration", nanoseconds(usage.load_ms)},
                {"prompt_eval_count", usage.prompt_tokens}};
  };
  return embedding_work(body, model, read_ollama_input(body, body["input"], model), /*truncates=*/true,
                        format);
}

Work ollama_embedding(Body& body, const Model& model) {
  body["prompt"].string_or("");  // This route takes only one text.
  const auto format = [](const Vectors& vectors, const Usage& /*usage*/) {
    return Json{{"embedding", vectors.empty() ? std::vector<float>() : vectors.front()}};
  };
  return embedding_work(body, model, read_ollama_input(body, body["prompt"], model), /*truncates=*/false,
                        format);
}

}  // namespace octavo::server::api
