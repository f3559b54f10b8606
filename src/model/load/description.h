#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/spec.h"
#include "model/weights.h"

namespace octavo::model {

using TensorNames = std::map<Role, std::string>;

// How a model's files hold its weights. No name has the prefix of the model or of the layer.
struct TensorLayout {
  void rename(const TensorNames& others) {
    for (const auto& [role, name] : others) names[role] = name;
  }

  // These lack ".weight" and ".bias", except those of the vectors that are no norms. If matrices with one
  // input, such as Q, K and V, share a name, they are consecutive rows of one tensor.
  TensorNames names;
  TensorNames expert_names;          // Likewise, for experts stored one by one. "{}" is the expert's number.
  TensorNames stacked_expert_names;  // The whole names of tensors that hold all of a layer's experts.
  TensorNames shared_expert_names;
  std::map<Role, float> scales;  // They multiply the results of all the matrices that have a role.
  std::vector<std::string> unused_prefixes;  // Of the whole names of tensors that are no part of the model.

  std::string layers = "layers";   // In a folder, this and a layer's number come before the layer's names.
  int unused_positions = 0;        // The first rows of the table of position embeddings.
  bool tied = false;               // The LM head may be absent, and is then the embedding.
  bool requires_qkv_bias = false;  // Any other bias is read if it is present.
  // The elements of each RoPE pair are neighbouring rows of Q and K. adapter_files.cpp lists these families
  // too.
  bool interleaved_rope = false;
  bool rope_spans_head = false;       // A RoPE that rotates only some pairs still pairs a head's two halves.
  bool queries_hold_gates = false;    // In Q's tensor, each head's gates follow its queries.
  bool keys_serve_as_values = false;  // In the layers that have no tensor for V.
  bool experts_alternate = false;     // A tensor with both has a row of gate and a row of up in turn.
  bool experts_are_transposed = false;     // Stacked floats are [expert, input, output].
  std::array<int, 2> fp8_block{128, 128};  // The rows and columns of an FP8 matrix that share a scale.
  bool mamba_norm_has_groups = false;      // Its tensor has a row for each.
  bool norms_lack_one = false;             // Each norm multiplies by 1 plus its stored weight.
  bool decay_rates_are_logs = false;       // A rate is -exp of its stored value.
  // Attention scores are divided by the root of this, in place of the root of the head size. The ratio is
  // folded into the weights of the Q norms, which the model must have.
  std::optional<double> head_size_for_scores;
};

// Where a model's files would have its MTP head, whose one layer is like the model's last with attention.
struct MtpLayout {
  std::string layer_prefix;
  TensorNames names;  // The whole names of its weights outside that layer.
  // These two replace those of the model's TensorLayout.
  bool norms_lack_one = false;
  TensorNames expert_names;
};

// What a family makes of a model's settings.
struct Description {
  ModelSpec spec;
  TensorLayout tensors;
  std::optional<MtpLayout> mtp;
};

// Limits on what a file may ask for. They keep products of sizes from overflowing.
inline constexpr int kMaxSize = 1 << 24;
inline constexpr int kMaxLayers = 1024;
inline constexpr int kMaxHeads = 1024;
inline constexpr int kMaxStatedHeadSize = 4096;
inline constexpr int kMaxStateSize = 1024;
inline constexpr int kMaxTaps = 64;
inline constexpr int kMaxExperts = 1024;
inline constexpr int kMaxExpertSize = 1 << 20;
inline constexpr int kMaxContext = 1 << 30;

// Refuses a size that is absent, or not from 1 to `most`. `source` and `key` are for the error.
int checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key,
                 int most = kMaxSize);

// Refuses a factor that is not a finite number above 0.
float checked_factor(double value, std::string_view source, std::string_view key);

}  // namespace octavo::model
