#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "formats/tensor.h"
#include "model/rotation.h"

namespace octavo::model {

// What a weight is for. The CPU backend packs matrices in this order, and its cached files depend on that.
enum class Role {
  // The matrices of a layer.
  q,
  k,
  v,
  output_gate,
  o,
  recurrent_input,  // What passes the convolution, and in a ShortConv the gate too.
  recurrent_gate,
  write_strength,
  decay,
  recurrent_output,
  gate,
  up,
  down,
  router,
  shared_router,
  layer_input_gate,
  layer_input_output,
  // The norms of a layer, and its other vectors.
  mixer_norm,
  after_mixer_norm,
  mlp_norm,
  after_mlp_norm,
  q_norm,
  k_norm,
  v_norm,
  sinks,  // By head.
  router_norm,
  experts_norm,
  after_dense_norm,
  after_experts_norm,
  choice_bias,    // By expert.
  expert_scales,  // By expert. They are folded into the scales of the experts' last matrices.
  after_layer_input_norm,
  output_scale,
  recurrent_norm,
  convolution,  // [channels, taps], with the newest tap last.
  convolution_bias,
  decay_rate,  // By head; negative.
  decay_bias,
  skip,  // By head.
  // The matrices outside the layers.
  lm_head,
  feature_projection,  // EAGLE-3
  state_projection,    // An assistant
  embedding,
  layer_embedding,  // [vocabulary, layers * layer_input_size]
  layer_input_projection,
  // The norms outside the layers.
  final_norm,
  layer_input_norm,
  feature_norm,    // EAGLE-3
  state_norm,      // EAGLE-3
  embedding_norm,  // MTP and BERT
  // These two tables are held as vectors, since rounding them would cost more than it saves.
  position_embedding,  // [context, hidden]
  type_embedding,      // [token_types, hidden]
  count,
};

inline constexpr int kRoles = static_cast<int>(Role::count);
inline constexpr int kNoLayer = -1;

struct WeightId {
  WeightId(Role role) : role(role) {}  // A weight outside the layers is named by its role alone.
  WeightId(int layer, Role role, int expert = 0) : layer(layer), role(role), expert(expert) {}

  bool operator==(const WeightId&) const = default;
  bool operator<(const WeightId& other) const {
    return std::tie(layer, role, expert) < std::tie(other.layer, other.role, other.expert);
  }

  int layer = kNoLayer;
  Role role;
  int expert = 0;  // See Experts::shared_number.
};

// Maps the rows of a Q or K matrix to those of its file. In each attention head, Octavo keeps the two
// elements of a RoPE pair half a head apart, and the pairs that rotate come first. A file keeps the rotating
// pairs at the start of the head: as neighbours if `interleaved`, or else in two halves.
struct RowOrder {
  int stored_row(int index) const {
    if (head_size == 0) return index * parts + part;
    const int within = index % head_size;
    const int pair = within % (head_size / 2);
    const int side = within / (head_size / 2);
    const int place = pair >= rotating_pairs || interleaved ? 2 * pair + side : pair + side * rotating_pairs;
    return (index - within) * parts + part * head_size + place;
  }

  int head_size = 0;  // 0 if no attention head needs another order.
  int rotating_pairs = 0;
  bool interleaved = false;
  // The file may have several matrices in one, head by head or row by row. This one is number `part`.
  int parts = 1, part = 0;
};

// A view of a matrix in its file. Rows are outputs, and columns are inputs.
struct Matrix {
  std::size_t row_bytes() const { return formats::byte_size(type, columns); }
  const std::byte* row(int index) const { return &data[order.stored_row(index) * row_bytes()]; }

  // Unlike `row`, this also serves a matrix with `make_row`. The result may point into `buffer`.
  const std::byte* read_row(int index, std::vector<std::byte>& buffer) const {
    if (!make_row) return row(index);
    buffer.resize(row_bytes());
    make_row(order.stored_row(index), buffer.data());
    return buffer.data();
  }

  // Writes `columns` floats.
  void read_floats(int index, float* out) const {
    std::vector<std::byte> made;
    formats::to_floats(type, read_row(index, made), std::span(out, columns));
  }

  Matrix slice(int first_row, int count) const {
    const std::size_t stride = data.size() / rows;
    Matrix part{type, count, columns, data.subspan(first_row * stride, count * stride)};
    part.group = group;
    part.origin = {origin.tensor, origin.rows, origin.first_row + first_row};
    if (first_row == 0) part.scales = scales;
    if (make_row)
      part.make_row = [whole = make_row, first_row](int row, std::byte* out) { whole(first_row + row, out); };
    return part;
  }

  formats::ElementType type = formats::ElementType::f32;
  int rows = 0;
  int columns = 0;
  std::span<const std::byte> data;
  RowOrder order;
  // Some files do not hold rows of `type` as they are. A row is then made from `data` and `scales`. Of the
  // slices of a matrix, only the first names the scales, so that they are hashed once.
  std::span<const std::byte> scales;
  std::function<void(int stored_row, std::byte* out)> make_row;
  // If not 0, the weights were quantised for OpenVINO or by Octavo, and the blocks in each group of this many
  // columns have one scale and zero point.
  int group = 0;

  // Where it lies in its file, which is how an adapter refers to it.
  struct Origin {
    std::string tensor;
    int rows = 0, first_row = 0;
    bool is_padded = false;  // pad_heads has since moved its rows or columns.
  };
  Origin origin;
};

// Whether a matrix loses far more in 4 bits than others do. So do the tiny ones that decide what a recurrent
// state forgets.
inline bool needs_8_bits(Role role) {
  return role == Role::embedding || role == Role::lm_head || role == Role::decay ||
         role == Role::write_strength;
}

// A small error in a router would change which experts it chooses.
inline bool is_router(Role role) { return role == Role::router || role == Role::shared_router; }

struct Range {
  bool operator==(const Range&) const = default;

  float least, most;
};

struct Linear {
  Matrix weight;
  std::vector<float> bias;                   // In Octavo's order of rows, or empty.
  float scale = 1;                           // Multiplies the result, after the bias.
  std::shared_ptr<const Rotation> rotation;  // Or null. The matrices that read one input share it.
  // Gemma 4's tower clamps each matrix's inputs and results. The matrices that read one input agree on the
  // first.
  std::optional<Range> input_range, output_range;
};

}  // namespace octavo::model
