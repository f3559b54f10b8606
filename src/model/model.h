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

// [rows = outputs, columns = inputs], as stored.
struct Matrix {
  std::string name;
  formats::ElementType type = formats::ElementType::f32;
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> data;
  int permuted_head_size = 0;  // not 0 for Llama's Q and K in GGUF, which interleaves each head's halves

  // Where the file has row `index` of Hugging Face's order.
  int stored_row(int index) const {
    if (permuted_head_size == 0) return index;
    const int within = index % permuted_head_size;
    const int half = permuted_head_size / 2;
    return index - within + within % half * 2 + within / half;
  }

  const std::byte* row(int index) const {
    return &data[stored_row(index) * formats::byte_size(type, columns)];
  }
};

struct Linear {
  Matrix weight;
  std::vector<float> bias;  // empty if there is none; in Hugging Face's order
};

struct LayerWeights {
  std::vector<float> attention_norm, mlp_norm;
  std::vector<float> q_norm, k_norm;  // head_size each, or empty
  Linear q, k, v, o, gate, up, down;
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

  std::shared_ptr<const void> storage;  // keeps the matrices' data valid
  // Takes a part of a matrix that has been copied elsewhere out of resident memory. May be empty.
  std::function<void(std::span<const std::byte>)> evict;
};

// From a Hugging Face folder or a GGUF file. It maps the matrices and does not read them.
Model load_model(const std::filesystem::path& path);

}  // namespace octavo::model
