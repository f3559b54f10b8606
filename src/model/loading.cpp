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

Linear WeightReader::linear(const std::string& name, int rows, int columns, bool needs_bias,
                            int permuted_head_size) {
  Linear result{matrix(name + ".weight", rows, columns)};
  result.weight.permuted_head_size = permuted_head_size;
  if (needs_bias || find_(name + ".bias")) {
    const std::vector<float> stored = vector(name + ".bias", rows);
    for (int i = 0; i < rows; ++i) result.bias.push_back(stored[result.weight.stored_row(i)]);
  }
  return result;
}

LayerWeights WeightReader::layer(std::string_view prefix, const ModelSpec& spec, const Family& family,
                                 int input_size, bool permuted) {
  if (spec.heads % spec.kv_heads != 0 || spec.head_size % 2 != 0) {
    fail(ErrorKind::bad_file, "{}: {} heads of size {} with {} key-value heads make no valid attention",
         source_, spec.heads, spec.head_size, spec.kv_heads);
  }
  const auto name = [&](std::string_view part) { return fmt::format("{}.{}", prefix, part); };
  const int hidden = spec.hidden_size;
  const int q_size = spec.heads * spec.head_size;
  const int kv_size = spec.kv_heads * spec.head_size;
  const int permutation = permuted ? spec.head_size : 0;

  LayerWeights layer;
  layer.attention_norm = vector(weight_of(name(names_.attention_norm)), hidden);
  layer.q = linear(name(names_.q), q_size, input_size, family.qkv_bias, permutation);
  layer.k = linear(name(names_.k), kv_size, input_size, family.qkv_bias, permutation);
  layer.v = linear(name(names_.v), kv_size, input_size, family.qkv_bias);
  layer.o = linear(name(names_.o), hidden, q_size);
  if (family.qk_norm) {
    layer.q_norm = vector(weight_of(name(names_.q_norm)), spec.head_size);
    layer.k_norm = vector(weight_of(name(names_.k_norm)), spec.head_size);
  }
  layer.mlp_norm = vector(weight_of(name(names_.mlp_norm)), hidden);
  layer.gate = linear(name(names_.gate), spec.mlp_size, hidden);
  layer.up = linear(name(names_.up), spec.mlp_size, hidden);
  layer.down = linear(name(names_.down), hidden, spec.mlp_size);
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
    model.layers.push_back(
        layer(fmt::format("{}{}", names_.layer_prefix, index), spec, family, hidden, permuted));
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
