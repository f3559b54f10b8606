#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/packed_matrix.h"
#include "base/os/mapped_file.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"

namespace octavo::cpu {

// Vectors are padded like the matrices.
struct Linear {
  PackedMatrix weight;
  std::vector<float> bias;  // empty if there is none
};

struct Mlp {
  Linear gate, up, down;
};

struct Layer {
  std::vector<float> attention_norm, mlp_norm, q_norm, k_norm, after_attention_norm, after_mlp_norm;
  Linear q, k, v, o;
  std::vector<Mlp> mlps;  // one, or the router's experts
  std::optional<Linear> router;
};

// As model::Fusion. The embedding stays in its file, of which a head reads only a row for each token.
struct FusionWeights {
  std::vector<std::vector<float>> feature_norms;
  int feature_size = 0;  // of all layers together
  Linear fc;
  std::vector<float> hidden_norm;
  bool norm_before_residual = false;
  std::vector<float> state_norm;  // empty if there is none
  model::Matrix embedding;
  std::shared_ptr<const void> storage;
};

// A model's weights in the kernels' layout, in one allocation.
struct Weights {
  Weights(const model::Model& model, const Settings& settings, const Kernels& kernels,
          base::ThreadPool& pool);

  void add_to(base::Hasher& hasher) const;

  PackedMatrix embedding;
  std::vector<Layer> layers;
  std::vector<float> final_norm;  // empty if there is none
  Linear head;
  std::optional<FusionWeights> fusion;  // in place of the embedding

  bool any_float = false;            // some matrix multiplies float inputs
  bool any_quantised = false;        // some matrix multiplies 8-bit inputs
  std::string description;           // such as "q4+q8": the formats in use, the bulkiest first
  std::span<const std::byte> bytes;  // in one of these two
  base::LazyMemory memory;
  std::optional<base::MappedFile> mapping;
};

}  // namespace octavo::cpu
