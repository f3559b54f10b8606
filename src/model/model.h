#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor.h"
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

  std::shared_ptr<const void> storage;  // keeps the matrices' data valid
  // Takes a part of a matrix that has been copied elsewhere out of resident memory. May be empty.
  std::function<void(std::span<const std::byte>)> evict;
};

// From a Hugging Face folder or a GGUF file. It maps the matrices and does not read them.
Model load_model(const std::filesystem::path& path);

}  // namespace octavo::model
