#include "model/load/weight_reader.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "base/fail.h"

namespace octavo::model {
namespace {

// Compares slice by slice, so that neither matrix becomes resident as a whole.
bool same_contents(const Matrix& a, const Matrix& b, const Model& model) {
  constexpr std::size_t kSlice = std::size_t{8} << 20U;
  if (a.type != b.type) return false;
  for (std::size_t at = 0; at < a.data.size(); at += kSlice) {
    const bool same = std::memcmp(&a.data[at], &b.data[at], std::min(kSlice, a.data.size() - at)) == 0;
    model.evict(a.data);
    model.evict(b.data);
    if (!same) return false;
  }
  return true;
}

RowOrder qk_row_order(const Attention& attention, bool interleaved) {
  const int pairs = static_cast<int>(attention.rope.frequencies.size());
  const bool rotates_a_part = pairs > 0 && 2 * pairs < attention.head_size;
  if (!interleaved && !rotates_a_part) return {};
  return {.head_size = attention.head_size, .rotating_pairs = pairs, .interleaved = interleaved};
}

}  // namespace

void WeightReader::read_all() {
  const ModelSpec& spec = model_.spec;
  model_.linears[Role::embedding] = {
      tensors_.matrix(name(Role::embedding) + ".weight", spec.vocabulary_size, spec.hidden_size)};
  read_layers();
  read_norm(Role::final_norm, spec.hidden_size);
  read_lm_head();
}

void WeightReader::read_layers() {
  const int hidden = model_.spec.hidden_size;
  for (int layer = 0; layer < model_.spec.layer_count(); ++layer) {
    const LayerSpec& spec = model_.spec.layers[layer];
    read_norm({layer, Role::mixer_norm}, hidden);
    std::visit([&](const auto& mixer) { read_mixer(layer, mixer); }, spec.mixer);
    read_norm({layer, Role::mlp_norm}, hidden);
    std::visit([&](const auto& mlp) { read_mlp(layer, mlp); }, spec.mlp);
    if (spec.norms == Norms::before_and_after_branches) {
      read_norm({layer, Role::after_mixer_norm}, hidden);
      read_norm({layer, Role::after_mlp_norm}, hidden);
    }
  }
}

void WeightReader::read_mixer(int layer, const Attention& attention) {
  if (attention.heads % attention.kv_heads != 0 || attention.head_size % 2 != 0) {
    fail(ErrorKind::bad_file, "{}: {} heads of size {} with {} key-value heads make no valid attention",
         tensors_.source(), attention.heads, attention.head_size, attention.kv_heads);
  }
  const int hidden = model_.spec.hidden_size;
  const int input_size = model_.spec.eagle3 && layer == 0 ? 2 * hidden : hidden;
  const RowOrder order = qk_row_order(attention, layout_.interleaved_rope);
  const Output k{Role::k, attention.kv_size(), order}, v{Role::v, attention.kv_size()};
  if (attention.has_output_gate) {
    read_gated_queries(layer, attention, order);
    read_linears(layer, input_size, {k, v});
  } else {
    read_linears(layer, input_size, {{Role::q, attention.query_size(), order}, k, v});
  }
  if (layout_.requires_qkv_bias) {
    for (const Role role : {Role::q, Role::k, Role::v}) {
      Linear& linear = model_.linears.at({layer, role});
      linear.bias = tensors_.vector(name({layer, role}) + ".bias", linear.weight.rows, linear.weight.order);
    }
  }
  read_linears(layer, attention.query_size(), {{Role::o, hidden}});

  if (!attention.qk_norm) return;
  std::vector<float>& q_norm = read_norm({layer, Role::q_norm}, attention.head_size, order);
  read_norm({layer, Role::k_norm}, attention.head_size, order);
  if (const std::optional<double> size = layout_.head_size_for_scores) {
    const auto factor = static_cast<float>(std::sqrt(attention.head_size / *size));
    for (float& weight : q_norm) weight *= factor;
  }
}

// One tensor has each attention head's queries and then its gates.
void WeightReader::read_gated_queries(int layer, const Attention& attention, RowOrder order) {
  const RowOrder plain{.head_size = attention.head_size, .rotating_pairs = attention.head_size / 2};
  Matrix both = tensors_.matrix(name({layer, Role::q}) + ".weight", 2 * attention.query_size(),
                                model_.spec.hidden_size);
  both.rows /= 2;
  for (const Role role : {Role::q, Role::output_gate}) {
    both.order = role == Role::q && order.head_size > 0 ? order : plain;
    both.order.parts = 2;
    both.order.part = role == Role::q ? 0 : 1;
    model_.linears[{layer, role}] = {both};
  }
}

void WeightReader::read_mixer(int layer, const DeltaNet& delta_net) {
  const int heads = delta_net.value_heads, hidden = model_.spec.hidden_size;
  if (heads % delta_net.key_heads != 0) {
    fail(ErrorKind::bad_file, "{}: {} value heads cannot share {} key heads", tensors_.source(), heads,
         delta_net.key_heads);
  }
  read_linears(
      layer, hidden,
      {{Role::recurrent_input, delta_net.channels()}, {Role::recurrent_gate, delta_net.output_size()}});
  read_linears(layer, hidden, {{Role::write_strength, heads}, {Role::decay, heads}});
  read_linears(layer, delta_net.output_size(), {{Role::recurrent_output, hidden}});
  for (const auto& [role, size] : {std::pair(Role::recurrent_norm, delta_net.value_size),
                                   {Role::decay_rate, heads},
                                   {Role::decay_bias, heads}})
    model_.norms[{layer, role}] = tensors_.vector(name({layer, role}), size);
  if (layout_.decay_rates_are_logs) {
    for (float& rate : model_.norms[{layer, Role::decay_rate}])
      rate = static_cast<float>(-std::exp(double{rate}));
  }
  const Matrix taps = tensors_.matrix(name({layer, Role::convolution}), delta_net.channels(), delta_net.taps);
  std::vector<float>& floats = model_.norms[{layer, Role::convolution}];
  floats.resize(taps.rows * taps.columns);
  formats::to_floats(taps.type, taps.data.data(), floats);
}

void WeightReader::read_shared_expert(int layer, const Experts& experts) {
  const int hidden = model_.spec.hidden_size;
  read_linears(layer, hidden, {{Role::shared_router, 1}});
  for (const auto& [role, own_name] : layout_.shared_expert_names) {
    const bool is_down = role == Role::down;
    model_.linears[{layer, role, experts.count}] =
        tensors_.linear(prefix_({layer, role}) + own_name, is_down ? hidden : experts.shared_size,
                        is_down ? experts.shared_size : hidden);
  }
}

void WeightReader::read_mlp(int layer, const Mlp& mlp) {
  read_linears(layer, model_.spec.hidden_size, {{Role::gate, mlp.size}, {Role::up, mlp.size}});
  read_linears(layer, mlp.size, {{Role::down, model_.spec.hidden_size}});
}

void WeightReader::read_mlp(int layer, const Experts& experts) {
  const int hidden = model_.spec.hidden_size;
  const int size = experts.expert.size;
  read_linears(layer, hidden, {{Role::router, experts.count}});
  if (experts.shared_size > 0) read_shared_expert(layer, experts);
  const std::string prefix = prefix_({layer, Role::gate});
  if (layout_.expert_names.empty() || tensors_.contains(prefix + layout_.stacked_expert_names.at(Role::gate)))
    return read_stacked_experts(layer, experts);
  for (int expert = 0; expert < experts.count; ++expert) {
    const auto read = [&](Role role, int rows, int columns) {
      const std::string own = fmt::format(fmt::runtime(layout_.expert_names.at(role)), expert);
      model_.linears[{layer, role, expert}] = tensors_.linear(prefix + own, rows, columns);
    };
    read(Role::gate, size, hidden);
    read(Role::up, size, hidden);
    read(Role::down, hidden, size);
  }
}

void WeightReader::read_stacked_experts(int layer, const Experts& experts) {
  const TensorNames& names = layout_.stacked_expert_names;
  // Each expert has `parts` matrices in the tensor, and the role's is number `part`.
  const auto read = [&](Role role, int rows, int columns, int part, int parts) {
    const Matrix all =
        tensors_.stacked(prefix_({layer, role}) + names.at(role), experts.count, parts * rows, columns);
    for (int expert = 0; expert < experts.count; ++expert)
      model_.linears[{layer, role, expert}] = {all.slice((expert * parts + part) * rows, rows)};
  };
  const int hidden = model_.spec.hidden_size;
  const int size = experts.expert.size;
  const int gate_up_parts = names.at(Role::gate) == names.at(Role::up) ? 2 : 1;
  read(Role::gate, size, hidden, 0, gate_up_parts);
  read(Role::up, size, hidden, gate_up_parts - 1, gate_up_parts);
  read(Role::down, hidden, size, 0, 1);
}

// Some files with a tied LM head store the matrix twice. It is then held once.
void WeightReader::read_lm_head() {
  const std::string tensor = name(Role::lm_head) + ".weight";
  const Matrix& embedding = model_.embedding();
  Matrix lm_head = embedding;
  model_.tied = layout_.tied;
  if (!layout_.tied || tensors_.contains(tensor)) {
    lm_head = tensors_.matrix(tensor, embedding.rows, embedding.columns);
    model_.tied = layout_.tied && same_contents(lm_head, embedding, model_);
  }
  model_.linears[Role::lm_head] = {model_.tied ? embedding : lm_head};
}

void WeightReader::read_linears(int layer, int columns, std::initializer_list<Output> outputs) {
  const std::string first_name = name({layer, outputs.begin()->role});
  if (outputs.size() == 1 || first_name != name({layer, std::prev(outputs.end())->role})) {
    for (const auto& [role, rows, order] : outputs)
      model_.linears[{layer, role}] = tensors_.linear(name({layer, role}), rows, columns, order);
    return;
  }
  int all_rows = 0;
  for (const Output& output : outputs) all_rows += output.rows;
  const Matrix all = tensors_.matrix(first_name + ".weight", all_rows, columns);
  int first_row = 0;
  for (const auto& [role, rows, order] : outputs) {
    Matrix& matrix = model_.linears[{layer, role}].weight;
    matrix = all.slice(first_row, rows);
    matrix.order = order;
    first_row += rows;
  }
}

std::vector<float>& WeightReader::read_norm(WeightId id, int size, RowOrder order) {
  std::vector<float>& norm = model_.norms[id] = tensors_.vector(name(id) + ".weight", size, order);
  if (layout_.norms_lack_one) {
    for (float& weight : norm) weight += 1;
  }
  return norm;
}

}  // namespace octavo::model
