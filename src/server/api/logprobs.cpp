#include "server/api/logprobs.h"

#include <fmt/core.h>

#include "base/text_file.h"

namespace octavo::server::api {

std::string token_text(std::string_view bytes) {
  if (base::is_utf8(bytes)) return std::string(bytes);
  std::string text = "bytes:";
  for (const unsigned char byte : bytes) text += fmt::format("\\x{:02x}", byte);
  return text;
}

Json logprobs_json(std::span<const ScoredToken> tokens, const Tokenizer& tokenizer, bool has_ids) {
  const auto describe = [&](Token token, float logprob) {
    const std::string_view bytes = tokenizer.bytes(token);
    Json json{{"token", token_text(bytes)},
              {"logprob", logprob},
              {"bytes", std::vector<std::uint8_t>(bytes.begin(), bytes.end())}};
    if (has_ids) json["id"] = token;
    return json;
  };
  Json list = Json::array();
  for (const ScoredToken& scored : tokens) {
    Json& top = list.emplace_back(describe(scored.token, scored.logprob))["top_logprobs"] = Json::array();
    for (const Alternative& other : scored.alternatives) top.push_back(describe(other.token, other.logprob));
  }
  return list;
}

}  // namespace octavo::server::api
