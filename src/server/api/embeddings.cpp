// OpenAI's /v1/embeddings.

#include <openssl/evp.h>

#include "server/api/endpoints.h"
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

}  // namespace

Work embeddings(Body& body, const Model& model) {
  body["model"].string_or("");  // Only its type is checked: any name means the loaded model.
  body.forbid({"truncate_prompt_tokens"}, "split long texts yourself");
  const bool as_base64 =
      body["encoding_format"] && body["encoding_format"].one_of({"float", "base64"}) == "base64";
  refuse_unsupported_embedding_fields(body);
  EmbedOptions options{.cache_salt = read_privacy(body).whole_salt()};
  if (const Field dimensions = body["dimensions"]) options.dimensions = dimensions.integer(1);
  return {[&model, as_base64, options, texts = model.read_prompts(body["input"])](Call& call) mutable {
    options.cancel = call.abandoned();
    Json data = Json::array();
    for (const std::vector<float>& vector : model.engine.embed(texts, options)) {
      call.usage.prompt_tokens += static_cast<int>(texts[data.size()].size());
      data.push_back({{"object", "embedding"},
                      {"index", data.size()},
                      {"embedding", as_base64 ? Json(base64(vector)) : Json(vector)}});
    }
    if (data.empty()) return;  // The request was cancelled.
    const int tokens = call.usage.prompt_tokens;
    call.respond({{"object", "list"},
                  {"data", std::move(data)},
                  {"model", model.name},
                  {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}});
  }};
}

}  // namespace octavo::server::api
