#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace octavo {

struct EmbedOptions {
  std::optional<int> dimensions;  // Truncates each vector to this length, before it is normalised.
  std::string cache_salt;
  std::stop_token cancel;  // After a stop request the result is empty.

  // These two are for Engine::embed_texts.
  bool truncate = false;    // A text that is too long loses its end. Otherwise it is refused.
  std::string prompt_name;  // One of the model's prompts, such as "query", which is put before each text.
};

struct Embeddings {
  std::vector<std::vector<float>> vectors;
  std::vector<int> truncated;  // The indices of the texts that were cut.
  std::int64_t tokens = 0;     // Of all the texts together.
};

struct RerankOptions {
  // A pair that is too long is cut, from the end of the longer text first. Otherwise it is refused.
  bool truncate = false;
  std::optional<int> max_document_tokens;  // Cuts each document to this length, and implies `truncate`.
  std::string instruction;                 // For Qwen3-Reranker: what makes a document relevant.
  std::string cache_salt;
  std::stop_token cancel;  // After a stop request the result is empty.
};

struct Ranking {
  std::vector<float> scores;      // By document.
  std::vector<int> order;         // The documents' indices, from the most relevant.
  bool are_probabilities = true;  // Otherwise the scores are logits, as the model's files ask.
  std::vector<int> truncated;
  std::int64_t tokens = 0;
};

}  // namespace octavo
