#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor.h"
#include "model/pooling.h"
#include "model/spec.h"
#include "octavo/generation.h"

namespace octavo::model {

// In a head of Q or K, Octavo has the two elements of each of RoPE's pairs half a head apart, with the pairs
// that turn first. A file has those pairs at the start of the head: as neighbours, or in two halves.
struct RowOrder {
  int head_size = 0;  // 0 if the orders are the same
  int pairs = 0;      // that turn
  bool interleaved = false;

  int stored_row(int index) const {
    if (head_size == 0) return index;
    const int within = index % head_size;
    const int pair = within % (head_size / 2);
    const int side = within / (head_size / 2);
    const int place = pair >= pairs || interleaved ? 2 * pair + side : pair + side * pairs;
    return index - within + place;
  }
};

// [rows = outputs, columns = inputs], as stored.
struct Matrix {
  std::string name;
  formats::ElementType type = formats::ElementType::f32;
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> data;
  RowOrder order;

  std::size_t row_bytes() const { return formats::byte_size(type, columns); }
  const std::byte* row(int index) const { return &data[order.stored_row(index) * row_bytes()]; }

  Matrix slice(int first, int count) const {
    return {name + "@" + std::to_string(first), type, count, columns,
            data.subspan(first * row_bytes(), count * row_bytes())};
  }
};

struct Linear {
  Matrix weight;
  std::vector<float> bias;  // empty if there is none; in Hugging Face's order
};

struct Mlp {
  Linear gate, up, down;
};

struct LayerWeights {
  std::vector<float> attention_norm, mlp_norm;
  std::vector<float> q_norm, k_norm;  // head_size each, or empty
  Linear q, k, v, o;
  std::vector<Mlp> mlps;  // one, or the router's experts
  std::optional<Linear> router;
  std::vector<float> after_attention_norm, after_mlp_norm;  // before the residual sum, or empty
};

// What makes a model an EAGLE-3 head. A row pairs a token with a state: the target's features of the token
// before, fused, or else the head's own output for that one. The first layer projects both, side by side.
// So the row for a token depends on no later one and can share its slot, and slot 0 has no row.
struct Fusion {
  std::vector<int> layers;                        // of the target, whose inputs are the features
  std::vector<std::vector<float>> feature_norms;  // none, one over all the features, or one for each layer
  Linear fc;
  std::vector<float> hidden_norm;
  bool norm_before_residual = false;
  bool feeds_normed_state = false;  // an output goes through the final norm before it serves as a state
  bool norms_logits = true;
  std::vector<Token> tokens;  // the target's token for each logit; the embedding has a row for all of its
};

struct GenerationDefaults {
  Sampling sampling;
  std::vector<Token> end_tokens;
};

// A model whose tensors were all found, with the shapes that its spec implies.
struct Model {
  ModelSpec spec;
  GenerationDefaults defaults;
  Matrix embedding;
  std::vector<LayerWeights> layers;
  std::vector<float> final_norm;
  Matrix head;  // the embedding again if `tied`
  bool tied = false;
  std::optional<Fusion> fusion;
  Pooling pooling;

  std::vector<std::filesystem::path> files;  // that the matrices and their shapes come from
  std::shared_ptr<const void> storage;       // keeps the matrices' data valid
  // Takes a part of a matrix that has been copied elsewhere out of resident memory. May be empty.
  std::function<void(std::span<const std::byte>)> evict;
};

// From a Hugging Face folder or a GGUF file. It maps the matrices and does not read them.
Model load_model(const std::filesystem::path& path);

}  // namespace octavo::model
