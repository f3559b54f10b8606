#include "model/load/weight_reader.h"

#include <fmt/format.h>

#include <cstring>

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

}  // namespace

void WeightReader::read_all() {
  const ModelSpec& spec = model_.spec;
  model_.linears[Role::embedding] = {
      tensors_.matrix(name(Role::embedding) + ".weight", spec.vocabulary_size, spec.hidden_size)};
  read_layers();
  read_norm(spec.layers[0].norms == Norms::after_residual ? Role::embedding_norm : Role::final_norm,
            spec.hidden_size);
  if (spec.token_types > 0) read_positions_and_types();
  if (!spec.is_encoder()) read_lm_head();
  if (spec.layer_input_size > 0) read_layer_inputs();
  if (spec.is_head(HeadKind::assistant)) {
    read_linears(kNoLayer, 2 * spec.embedding_size(), {{Role::feature_projection, spec.hidden_size}});
    read_linears(kNoLayer, spec.hidden_size, {{Role::state_projection, spec.embedding_size()}});
  }
  for (auto& [id, linear] : model_.linears) {
    if (layout_.scales.contains(id.role)) linear.scale *= layout_.scales.at(id.role);
  }
}

void WeightReader::read_layers() {
  const int hidden = model_.spec.hidden_size;
  for (int layer = 0; layer < model_.spec.layer_count(); ++layer) {
    const LayerSpec& spec = model_.spec.layers[layer];
    const bool norms_inputs = spec.norms != Norms::after_residual;
    if (spec.has_mixer() && norms_inputs) read_norm({layer, Role::mixer_norm}, hidden);
    std::visit([&](const auto& mixer) { read_mixer(layer, mixer); }, spec.mixer);
    if (spec.has_mlp() && norms_inputs) read_norm({layer, Role::mlp_norm}, hidden);
    if (spec.dense_mlp() != nullptr) read_mlp(layer, *spec.dense_mlp(), layout_.names);
    if (spec.experts() != nullptr) read_experts(layer, *spec.experts());
    if (const auto* both = std::get_if<MlpAndExperts>(&spec.mlp))
      read_norms_around_experts(layer, both->experts);
    if (spec.norms != Norms::before_branches) {
      read_norm({layer, Role::after_mixer_norm}, hidden);
      read_norm({layer, Role::after_mlp_norm}, hidden);
    }
    if (spec.scales_output) read_vector({layer, Role::output_scale}, 1);
  }
}

void WeightReader::read_positions_and_types() {
  const ModelSpec& spec = model_.spec;
  std::vector<float>& positions = model_.norms[Role::position_embedding] =
      tensors_.flat(name(Role::position_embedding) + ".weight",
                    {spec.context + layout_.unused_positions, spec.hidden_size});
  positions.erase(positions.begin(),
                  positions.begin() + std::ptrdiff_t{layout_.unused_positions} * spec.hidden_size);
  model_.norms[Role::type_embedding] =
      tensors_.flat(name(Role::type_embedding) + ".weight", {spec.token_types, spec.hidden_size});
}

void WeightReader::read_mtp_head() {
  const int hidden = model_.spec.hidden_size;
  read_layers();
  read_linears(kNoLayer, 2 * hidden, {{Role::feature_projection, hidden}});
  for (const Role role : {Role::embedding_norm, Role::state_norm, Role::final_norm}) read_norm(role, hidden);
}

void WeightReader::read_layer_inputs() {
  const ModelSpec& spec = model_.spec;
  const int size = spec.layer_input_size, all = size * spec.layer_count();
  model_.linears[Role::layer_embedding] = {
      tensors_.matrix(name(Role::layer_embedding) + ".weight", spec.vocabulary_size, all)};
  read_linears(kNoLayer, spec.hidden_size, {{Role::layer_input_projection, all}});
  read_norm(Role::layer_input_norm, size);
  for (int layer = 0; layer < spec.layer_count(); ++layer) {
    read_linears(layer, spec.hidden_size, {{Role::layer_input_gate, size}});
    read_linears(layer, size, {{Role::layer_input_output, spec.hidden_size}});
    read_norm({layer, Role::after_layer_input_norm}, spec.hidden_size);
  }
}

void WeightReader::read_mlp(int layer, const Mlp& mlp, const TensorNames& names, int expert) {
  const int hidden = model_.spec.hidden_size;
  if (mlp.has_gate()) {
    read_linears(layer, hidden, {{Role::gate, mlp.size}, {Role::up, mlp.size}}, names, expert);
  } else {
    read_linears(layer, hidden, {{Role::up, mlp.size}}, names, expert);
  }
  read_linears(layer, mlp.size, {{Role::down, hidden}}, names, expert);
}

void WeightReader::read_experts(int layer, const Experts& experts) {
  const int hidden = model_.spec.hidden_size;
  read_linears(layer, hidden, {{Role::router, experts.count}});
  if (experts.routing == Routing::sigmoid) read_vector_or_zeros({layer, Role::choice_bias}, experts.count);
  if (experts.gates_shared) read_linears(layer, hidden, {{Role::shared_router, 1}});
  if (experts.shared_size > 0)
    read_mlp(layer, {experts.shared_size, experts.expert.activation}, layout_.shared_expert_names,
             experts.shared_number());
  if (layout_.expert_names.empty() ||
      tensors_.contains(prefix_({layer, Role::up}) + layout_.stacked_expert_names.at(Role::up)))
    return read_stacked_experts(layer, experts);
  for (int expert = 1; expert <= experts.count; ++expert)
    read_mlp(layer, experts.expert, layout_.expert_names, expert);
}

void WeightReader::read_stacked_experts(int layer, const Experts& experts) {
  const TensorNames& names = layout_.stacked_expert_names;
  // Each expert has `parts` matrices in the tensor, and the role's is number `part`.
  const auto read = [&](Role role, int rows, int columns, int part, int parts) {
    const std::string tensor = prefix_({layer, role}) + names.at(role);
    const Matrix all =
        tensors_.stacked(tensor, experts.count, parts * rows, columns, layout_.experts_are_transposed);
    const std::string bias =
        tensor.ends_with(".weight") ? tensor.substr(0, tensor.rfind('.')) + ".bias" : tensor + "_bias";
    std::vector<float> biases;
    if (tensors_.contains(bias)) biases = tensors_.flat(bias, {experts.count, parts * rows});
    for (int expert = 0; expert < experts.count; ++expert) {
      const int first_row = (expert * parts + (layout_.experts_alternate ? 0 : part)) * rows;
      Linear& linear = model_.linears[{layer, role, expert + 1}];
      linear.weight = all.slice(first_row, layout_.experts_alternate ? parts * rows : rows);
      linear.weight.rows = rows;
      if (layout_.experts_alternate) linear.weight.order = {.parts = parts, .part = part};
      for (int row = 0; row < rows && !biases.empty(); ++row)
        linear.bias.push_back(biases[first_row + linear.weight.order.stored_row(row)]);
    }
  };
  const int hidden = model_.spec.hidden_size;
  const int size = experts.expert.size;
  const int gate_up_parts = experts.expert.has_gate() && names.at(Role::gate) == names.at(Role::up) ? 2 : 1;
  if (experts.expert.has_gate()) read(Role::gate, size, hidden, 0, gate_up_parts);
  read(Role::up, size, hidden, gate_up_parts - 1, gate_up_parts);
  read(Role::down, hidden, size, 0, 1);
}

void WeightReader::read_norms_around_experts(int layer, const Experts& experts) {
  const int hidden = model_.spec.hidden_size;
  for (const Role role : {Role::experts_norm, Role::after_dense_norm, Role::after_experts_norm})
    read_norm({layer, role}, hidden);
  read_vector({layer, Role::router_norm}, hidden);
  const std::vector<float> scales = tensors_.vector(name({layer, Role::expert_scales}), experts.count);
  for (int expert = 0; expert < experts.count; ++expert)
    model_.linears.at({layer, Role::down, expert + 1}).scale = scales[expert];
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

void WeightReader::read_linears(int layer, int columns, std::initializer_list<Output> outputs,
                                const TensorNames& names, int expert) {
  const auto name_of = [&](Role role) {
    return prefix_({layer, role}) + fmt::format(fmt::runtime(names.at(role)), expert - 1);
  };
  const std::string first_name = name_of(outputs.begin()->role);
  if (outputs.size() == 1 || first_name != name_of(std::prev(outputs.end())->role)) {
    for (const auto& [role, rows, order] : outputs)
      model_.linears[{layer, role, expert}] = tensors_.linear(name_of(role), rows, columns, order);
    return;
  }
  int all_rows = 0;
  for (const Output& output : outputs) all_rows += output.rows;
  const Matrix all = tensors_.stacked(first_name + ".weight", 1, all_rows, columns);
  std::vector<float> bias;
  if (tensors_.contains(first_name + ".bias")) bias = tensors_.vector(first_name + ".bias", all_rows);
  int first_row = 0;
  for (const auto& [role, rows, order] : outputs) {
    Linear& linear = model_.linears[{layer, role, expert}];
    linear.weight = all.slice(first_row, rows);
    linear.weight.order = order;
    for (int row = 0; row < rows && !bias.empty(); ++row)
      linear.bias.push_back(bias[first_row + order.stored_row(row)]);
    first_row += rows;
  }
}

std::vector<float>& WeightReader::read_norm(WeightId id, int size, RowOrder order) {
  const bool is_layer_norm = model_.spec.norm_kind == NormKind::layer;
  const bool has_old_names = is_layer_norm && tensors_.contains(name(id) + ".gamma");
  std::vector<float>& norm = model_.norms[id] =
      tensors_.vector(name(id) + (has_old_names ? ".gamma" : ".weight"), size, order);
  if (is_layer_norm)
    model_.norm_biases[id] = tensors_.vector(name(id) + (has_old_names ? ".beta" : ".bias"), size);
  if (layout_.norms_lack_one) {
    for (float& weight : norm) weight += 1;
  }
  return norm;
}

std::vector<float>& WeightReader::read_vector(WeightId id, int size) {
  return model_.norms[id] = tensors_.vector(name(id), size);
}

void WeightReader::read_vector_or_zeros(WeightId id, int size) {
  const bool is_present = layout_.names.contains(id.role) && tensors_.contains(name(id));
  model_.norms[id] = is_present ? tensors_.vector(name(id), size) : std::vector<float>(size);
}

}  // namespace octavo::model
