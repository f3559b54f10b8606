#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/model_source.h"
#include "model/adapter.h"
#include "model/pooling.h"
#include "model/spec.h"
#include "model/weights.h"
#include "octavo/generation.h"

namespace octavo::model {

struct GenerationDefaults {
  Sampling sampling;
  std::vector<Token> end_tokens;
  std::vector<Token> barred_tokens;       // They are never sampled.
  std::vector<std::string> stop_strings;  // None is empty.
  std::optional<int> max_new_tokens;      // At least 1.
};

// A spec, and every weight that it calls for, in the shape that it implies.
struct Model {
  const Matrix& embedding() const { return linears.at(Role::embedding).weight; }
  const Matrix& lm_head() const { return linears.at(Role::lm_head).weight; }
  const std::vector<float>& final_norm() const { return norms.at(Role::final_norm); }

  ModelSpec spec;
  std::map<WeightId, Linear> linears;
  std::map<WeightId, std::vector<float>> norms;          // And all other vectors, as Role lists them.
  std::map<WeightId, std::vector<float>> norm_biases;    // Only layer norms have them.
  std::vector<std::shared_ptr<const Adapter>> adapters;  // A backend numbers them in this order.
  std::optional<base::Digest> merged_adapter;            // Of one that the matrices' `make_row` adds.
  bool tied = false;                                     // The LM head is the embedding's matrix.
  GenerationDefaults defaults;
  Pooling pooling;
  // Reads the MTP head from the files of the model that it is given. Empty if they have none.
  std::function<Model(const Model&)> read_mtp_head;

  std::vector<std::filesystem::path> files;  // The files that give the matrices and their shapes.
  std::shared_ptr<const void> storage;       // Keeps the matrices' data valid.
  // Takes a range of a matrix out of resident memory, once it has been copied elsewhere. May be empty.
  std::function<void(std::span<const std::byte>)> evict;
};

// Adds the embeddings of a token's position and type to its own, for a spec with `token_types`.
void add_position_and_type(const float* positions, const float* types, int position, int type,
                           std::span<float> embedding);

// A mixer's last matrix.
inline Role mixer_output_role(const LayerSpec& layer) {
  return layer.has_attention() ? Role::o : Role::recurrent_output;
}

struct Projection {
  Role role;
  int size;
};

// The first matrices of a recurrent mixer, in the order in which its recurrence takes their results.
std::vector<Projection> recurrent_projections(const LayerSpec& layer);

// Opens a Hugging Face folder or a GGUF file. The matrices are mapped, not read.
Model load_model(const formats::ModelSource& source);

// Throws if a folder's settings alone show that neither a model nor an EAGLE-3 head could be loaded from it.
void require_supported(const std::filesystem::path& folder);

}  // namespace octavo::model
