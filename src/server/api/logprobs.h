#pragma once

#include "server/api/task.h"

namespace octavo::server::api {

// A token that is not valid UTF-8 by itself is written in OpenAI's notation, as in bytes:\xf0\x9f.
std::string token_text(std::string_view bytes);

// The list that OpenAI's chat completions, Ollama and llama-server share. The last adds each token's id.
Json logprobs_json(std::span<const ScoredToken> tokens, const Tokenizer& tokenizer, bool has_ids = false);

}  // namespace octavo::server::api
