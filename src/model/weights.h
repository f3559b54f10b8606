#pragma once

#include <cstddef>
#include <span>
#include <tuple>
#include <vector>

#include "formats/tensor.h"

namespace octavo::model {

// What a weight is for. The CPU backend packs matrices in this order, and its cached files depend on that.
enum class Role {
  // The matrices of a layer.
  q,
  k,
  v,
  output_gate,
  o,
  recurrent_input,  // DeltaNet's queries, keys and values.
  recurrent_gate,
  write_strength,
  decay,
  recurrent_output,
  gate,
  up,
  down,
  router,
  shared_router,
  // The norms of a layer, and its other vectors.
  mixer_norm,
  after_mixer_norm,
  mlp_norm,
  after_mlp_norm,
  q_norm,
  k_norm,
  recurrent_norm,
  convolution,  // [channels, taps], with the newest tap last.
  decay_rate,   // By head; negative.
  decay_bias,
  // The matrices outside the layers.
  lm_head,
  feature_projection,  // EAGLE-3
  embedding,
  // The norms outside the layers.
  final_norm,
  feature_norm,  // EAGLE-3
  state_norm,    // EAGLE-3
  count,
};

inline constexpr int kRoles = static_cast<int>(Role::count);
inline constexpr int kNoLayer = -1;

struct WeightId {
  WeightId(Role role) : role(role) {}  // A weight outside the layers is named by its role alone.
  WeightId(int layer, Role role, int expert = 0) : layer(layer), role(role), expert(expert) {}

  bool operator<(const WeightId& other) const {
    return std::tie(layer, role, expert) < std::tie(other.layer, other.role, other.expert);
  }

  int layer = kNoLayer;
  Role role;
  int expert = 0;
};

// Maps the rows of a Q or K matrix to those of its file. In each attention head, Octavo keeps the two
// elements of a RoPE pair half a head apart, and the pairs that rotate come first. A file keeps the rotating
// pairs at the start of the head: as neighbours if `interleaved`, or else in two halves.
struct RowOrder {
  int stored_row(int index) const {
    if (head_size == 0) return index;
    const int within = index % head_size;
    const int pair = within % (head_size / 2);
    const int side = within / (head_size / 2);
    const int place = pair >= rotating_pairs || interleaved ? 2 * pair + side : pair + side * rotating_pairs;
    return (index - within) * parts + part * head_size + place;
  }

  int head_size = 0;  // 0 if the file has Octavo's order.
  int rotating_pairs = 0;
  bool interleaved = false;
  // The file may have several matrices in one, head by head. This one is then number `part` in each head.
  int parts = 1, part = 0;
};

// A view of a matrix in its file. Rows are outputs, and columns are inputs.
struct Matrix {
  std::size_t row_bytes() const { return formats::byte_size(type, columns); }
  const std::byte* row(int index) const { return &data[order.stored_row(index) * row_bytes()]; }

  Matrix slice(int first_row, int count) const {
    return {type, count, columns, data.subspan(first_row * row_bytes(), count * row_bytes())};
  }

  formats::ElementType type = formats::ElementType::f32;
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> data;
  RowOrder order;
};

struct Linear {
  Matrix weight;
  std::vector<float> bias;  // In Octavo's order of rows, or empty.
};

}  // namespace octavo::model
