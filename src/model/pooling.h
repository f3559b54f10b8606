#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "options/choices.h"

namespace octavo::model {

// A small layer that follows the pooling. It runs once for each text, so it stays in floats.
struct DenseLayer {
  int rows() const { return static_cast<int>(bias.size()); }
  std::vector<double> operator()(const std::vector<double>& input) const;

  std::vector<float> weights;  // [rows, columns]
  std::vector<float> bias;
  bool has_tanh = false;
};

// How an embedding model makes one vector of its last hidden states, or a reranker one score.
struct Pooling {
  using Kind = options::PoolingKind;

  enum class Ranking {
    none,
    pair,       // A cross-encoder reads the query and the document, and its layers end in the score.
    yes_or_no,  // Qwen3-Reranker is asked a question. Until it has a layer, that is to come from its LM head.
  };

  bool ranks() const { return ranking != Ranking::none; }
  int size(int hidden_size) const { return layers.empty() ? hidden_size : layers.back().rows(); }

  Kind kind = Kind::none;
  bool normalises = true;
  bool lacks_head = false;  // The model was saved without its LM head, so its logits mean nothing.
  std::string obstacle;     // Why the pooling that the model's files ask for is not supported, or empty.
  std::vector<DenseLayer> layers;
  Ranking ranking = Ranking::none;
  bool has_sigmoid = true;  // A score becomes a probability.

  std::optional<int> max_tokens;  // The length that it was trained for, if that is less than its context.
  std::map<std::string, std::string> prompts;  // By name. One may be put before each text.
  std::string default_prompt;                  // A name, or empty.
  bool pools_prompt = true;
};

}  // namespace octavo::model
