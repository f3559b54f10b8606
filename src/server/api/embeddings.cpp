// OpenAI's /v1/embeddings, and Ollama's /api/embed and /api/embeddings.

#include <openssl/evp.h>

#include "server/api/endpoints.h"
#include "server/api/ollama/replies.h"
#include "server/api/privacy.h"
#include "server/api/unsupported.h"

namespace octavo::server::api {
namespace {

// Encodes the floats' bytes. The API wants them little-endian, as they are on every machine that Octavo runs
// on.
std::string base64(const std::vector<float>& vector) {
  const std::size_t bytes = vector.size() * sizeof(float);
  std::string text((bytes + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(vector.data()), static_cast<int>(bytes));
  return text;
}

using Vectors = std::vector<std::vector<float>>;

// `format` makes the response from the vectors.
Work embedding_work(Body& body, const Model& model, std::vector<std::vector<Token>> texts,
                    std::function<Json(const Vectors&, const Usage&)> format) {
  refuse_unsupported_embedding_fields(body);
  EmbedOptions options{.cache_salt = read_privacy(body).whole_salt()};
  if (const Field dimensions = body["dimensions"]) options.dimensions = dimensions.integer(1);
  return {[&model, options, texts = std::move(texts), format = std::move(format)](Call& call) mutable {
    options.cancel = call.abandoned();
    const Vectors vectors = texts.empty() ? Vectors() : model.engine.embed(texts, options);
    if (vectors.size() < texts.size()) return;  // The request was cancelled.
    for (const std::vector<Token>& text : texts) call.usage.prompt_tokens += static_cast<int>(text.size());
    call.usage.total_ms = call.age_ms();
    call.respond(format(vectors, call.usage));
  }};
}

// In Ollama's API, a request without a text only loads the model.
std::vector<std::vector<Token>> read_ollama_texts(Body& body, const Field& input, const Model& model) {
  if (!body["options"].is_blank()) body.note_ignored("options");
  std::vector<std::vector<Token>> texts;
  if (!input.is_blank()) texts = model.read_prompts(input);
  // Ollama cuts a long text unless it is told not to. Here a text is cut only if the request asks for that.
  if (!body["truncate"].boolean_or(false)) return texts;
  for (std::vector<Token>& text : texts) {
    if (std::ssize(text) <= model.engine.context()) continue;
    text.erase(text.begin() + model.engine.context() - 1,
               text.end() - 1);  // The last token may be the pooled one.
    body.note_changed("input_truncated");
  }
  return texts;
}

}  // namespace

Work embeddings(Body& body, const Model& model) {
  body.forbid({"truncate_prompt_tokens"}, "split long texts yourself");
  const bool as_base64 =
      body["encoding_format"] && body["encoding_format"].one_of({"float", "base64"}) == "base64";
  const auto format = [&model, as_base64](const Vectors& vectors, const Usage& usage) {
    Json data = Json::array();
    for (const std::vector<float>& vector : vectors) {
      data.push_back({{"object", "embedding"},
                      {"index", data.size()},
                      {"embedding", as_base64 ? Json(base64(vector)) : Json(vector)}});
    }
    return Json{{"object", "list"},
                {"data", std::move(data)},
                {"model", model.name},
                {"usage", {{"prompt_tokens", usage.prompt_tokens}, {"total_tokens", usage.prompt_tokens}}}};
  };
  return embedding_work(body, model, model.read_prompts(body["input"]), format);
}

Work ollama_embed(Body& body, const Model& model) {
  const auto format = [name = name_to_echo(body, model.name)](const Vectors& vectors, const Usage& usage) {
    return Json{{"model", name},
                {"embeddings", vectors},
                {"total_duration", nanoseconds(usage.total_ms)},
                {"load_duration", nanoseconds(usage.load_ms)},
                {"prompt_eval_count", usage.prompt_tokens}};
  };
  return embedding_work(body, model, read_ollama_texts(body, body["input"], model), format);
}

Work ollama_embedding(Body& body, const Model& model) {
  body["prompt"].string_or("");  // This route takes only one text.
  const auto format = [](const Vectors& vectors, const Usage& /*usage*/) {
    return Json{{"embedding", vectors.empty() ? std::vector<float>() : vectors.front()}};
  };
  return embedding_work(body, model, read_ollama_texts(body, body["prompt"], model), format);
}

}  // namespace octavo::server::api
