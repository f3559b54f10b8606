#include "model/loading.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::model {
namespace {

std::string weight_of(std::string_view name) { return fmt::format("{}.weight", name); }

// Some files with a tied head store it twice.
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

Model load_model(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) ? load_folder(path) : load_gguf(path);
}

int checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key, int most) {
  if (!value) fail(ErrorKind::bad_file, "{} lacks {}; download or convert the model again", source, key);
  if (*value < 1 || *value > most) {
    fail(ErrorKind::bad_file, "{}: {} is {}, but must be from 1 to {}", source, key, *value, most);
  }
  return static_cast<int>(*value);
}

void apply_family(const Family& family, ModelSpec& spec) {
  spec.activation = family.activation;
  // Phi's longer models name a window that is wider than their context.
  if (family.windows == Family::Windows::if_given && spec.windows[0] >= spec.context)
    std::ranges::fill(spec.windows, 0);
  if (family.scales_embedding) spec.embedding_scale = std::sqrt(static_cast<float>(spec.hidden_size));
}

void divide_scores_by_root_of(double size, Model& model) {
  const auto factor = static_cast<float>(std::sqrt(model.spec.head_size / size));
  for (LayerWeights& layer : model.layers) {
    for (float& weight : layer.q_norm) weight *= factor;
  }
}

formats::Tensor WeightReader::require(const std::string& name, const std::vector<std::int64_t>& shape) {
  const std::optional<formats::Tensor> tensor = find_(name);
  if (!tensor)
    fail(ErrorKind::bad_file, "{} lacks tensor {}; download or convert the model again", source_, name);
  if (tensor->shape != shape) {
    fail(ErrorKind::bad_file, "{}: tensor {} has shape [{}], but the model's settings call for [{}]", source_,
         name, fmt::join(tensor->shape, ", "), fmt::join(shape, ", "));
  }
  read_.insert(name);
  return *tensor;
}

std::vector<float> WeightReader::vector(const std::string& name, int size) {
  const formats::Tensor tensor = require(name, {size});
  std::vector<float> values(size);
  formats::to_floats(tensor.type, tensor.data.data(), values);
  return values;
}

Matrix WeightReader::matrix(const std::string& name, int rows, int columns) {
  const formats::Tensor tensor = require(name, {rows, columns});
  return {name, tensor.type, rows, columns, tensor.data};
}

Matrix WeightReader::stacked(const std::string& name, int count, int rows, int columns) {
  const formats::Tensor tensor = require(name, {count, rows, columns});
  return {name, tensor.type, checked_size(std::int64_t{count} * rows, source_, name, 1 << 30), columns,
          tensor.data};
}

Linear WeightReader::linear(const std::string& name, int rows, int columns, bool needs_bias, RowOrder order) {
  Linear result{matrix(name + ".weight", rows, columns)};
  result.weight.order = order;
  if (needs_bias || find_(name + ".bias")) {
    const std::vector<float> stored = vector(name + ".bias", rows);
    for (int i = 0; i < rows; ++i) result.bias.push_back(stored[order.stored_row(i)]);
  }
  return result;
}

void WeightReader::read_attention(const std::string& prefix, const ModelSpec& spec, const Family& family,
                                  int input_size, bool permuted, LayerWeights& layer) {
  if (spec.heads % spec.kv_heads != 0 || spec.head_size % 2 != 0) {
    fail(ErrorKind::bad_file, "{}: {} heads of size {} with {} key-value heads make no valid attention",
         source_, spec.heads, spec.head_size, spec.kv_heads);
  }
  const auto name = [&](std::string_view part) { return prefix + std::string(part); };
  const int q_size = spec.heads * spec.head_size;
  const int kv_size = spec.kv_heads * spec.head_size;
  const int pairs = static_cast<int>(spec.rope.frequencies.size());
  const RowOrder order =
      permuted || 2 * pairs < spec.head_size ? RowOrder{spec.head_size, pairs, permuted} : RowOrder{};
  if (family.joins_projections) {
    const Matrix all = matrix(weight_of(name(names_.qkv)), q_size + 2 * kv_size, input_size);
    layer.q = {all.slice(0, q_size)};
    layer.k = {all.slice(q_size, kv_size)};
    layer.v = {all.slice(q_size + kv_size, kv_size)};
    layer.q.weight.order = layer.k.weight.order = order;
  } else {
    layer.q = linear(name(names_.q), q_size, input_size, family.qkv_bias, order);
    layer.k = linear(name(names_.k), kv_size, input_size, family.qkv_bias, order);
    layer.v = linear(name(names_.v), kv_size, input_size, family.qkv_bias);
  }
  layer.o = linear(name(names_.o), spec.hidden_size, q_size);
  if (family.qk_norm) {
    layer.q_norm = vector(weight_of(name(names_.q_norm)), spec.head_size);
    layer.k_norm = vector(weight_of(name(names_.k_norm)), spec.head_size);
  }
}

// GGUF stacks each kind of matrix. transformers saves them one by one, or stacked with gate and up joined.
std::vector<Mlp> WeightReader::read_experts(const std::string& prefix, const ModelSpec& spec) {
  const int count = spec.experts.count;
  const int size = spec.experts.mlp_size;
  const int hidden = spec.hidden_size;
  std::vector<Mlp> experts;
  if (find_(prefix + "ffn_gate_exps.weight")) {
    const Matrix gates = stacked(prefix + "ffn_gate_exps.weight", count, size, hidden);
    const Matrix ups = stacked(prefix + "ffn_up_exps.weight", count, size, hidden);
    const Matrix downs = stacked(prefix + "ffn_down_exps.weight", count, hidden, size);
    for (int i = 0; i < count; ++i)
      experts.push_back(
          {{gates.slice(i * size, size)}, {ups.slice(i * size, size)}, {downs.slice(i * hidden, hidden)}});
  } else if (find_(prefix + "mlp.experts.gate_up_proj")) {
    const Matrix both = stacked(prefix + "mlp.experts.gate_up_proj", count, 2 * size, hidden);
    const Matrix downs = stacked(prefix + "mlp.experts.down_proj", count, hidden, size);
    for (int i = 0; i < count; ++i)
      experts.push_back({{both.slice(2 * i * size, size)},
                         {both.slice((2 * i + 1) * size, size)},
                         {downs.slice(i * hidden, hidden)}});
  }
  while (std::ssize(experts) < count) {
    const std::string own = fmt::format("{}mlp.experts.{}.", prefix, experts.size());
    experts.push_back({linear(own + "gate_proj", size, hidden), linear(own + "up_proj", size, hidden),
                       linear(own + "down_proj", hidden, size)});
  }
  return experts;
}

LayerWeights WeightReader::layer(std::string_view prefix, const ModelSpec& spec, const Family& family,
                                 int input_size, bool permuted, bool has_experts) {
  const auto name = [&](std::string_view part) { return fmt::format("{}.{}", prefix, part); };
  const int hidden = spec.hidden_size;
  const int size = spec.mlp_size;
  LayerWeights layer;
  layer.attention_norm = vector(weight_of(name(names_.attention_norm)), hidden);
  read_attention(name(""), spec, family, input_size, permuted, layer);
  layer.mlp_norm = vector(weight_of(name(names_.mlp_norm)), hidden);
  if (has_experts) {
    layer.router = linear(name(names_.router), spec.experts.count, hidden);
    layer.mlps = read_experts(name(""), spec);
  } else if (family.joins_projections) {
    const Matrix both = matrix(weight_of(name(names_.gate_up)), 2 * size, hidden);
    layer.mlps = {{{both.slice(0, size)}, {both.slice(size, size)}, linear(name(names_.down), hidden, size)}};
  } else {
    layer.mlps = {{linear(name(names_.gate), size, hidden), linear(name(names_.up), size, hidden),
                   linear(name(names_.down), hidden, size)}};
  }
  if (family.norms_after) {
    layer.after_attention_norm = vector(weight_of(name(names_.after_attention_norm)), hidden);
    layer.after_mlp_norm = vector(weight_of(name(names_.after_mlp_norm)), hidden);
  }
  return layer;
}

void WeightReader::read(Model& model, const Family& family, bool permuted) {
  const ModelSpec& spec = model.spec;
  const int hidden = spec.hidden_size;
  model.embedding = matrix(weight_of(names_.embedding), spec.vocabulary_size, hidden);
  for (int index = 0; index < spec.layers; ++index) {
    const bool has_experts =
        spec.experts.count > 0 && std::ranges::count(spec.experts.plain_layers, index) == 0;
    model.layers.push_back(
        layer(fmt::format("{}{}", names_.layer_prefix, index), spec, family, hidden, permuted, has_experts));
  }
  model.final_norm = vector(weight_of(names_.final_norm), hidden);

  model.head = model.embedding;
  if (!model.tied || find_(weight_of(names_.head))) {
    const Matrix head = matrix(weight_of(names_.head), spec.vocabulary_size, hidden);
    model.tied = model.tied && same_contents(head, model.embedding, model);
    if (!model.tied) model.head = head;
  }
}

void WeightReader::refuse_unread(const std::vector<std::string_view>& all) const {
  for (const std::string_view name : all) {
    // Old checkpoints store RoPE's frequencies, which transformers ignores too.
    if (read_.contains(name) || name.ends_with("rotary_emb.inv_freq")) continue;
    fail(ErrorKind::bad_file,
         "{} has tensor {}, for which the model's settings have no place; this variant is not supported",
         source_, base::printable(name));
  }
}

}  // namespace octavo::model
