#pragma once

#include <optional>
#include <set>

#include "model/family.h"
#include "model/model.h"

// What the loaders of both file formats share.
namespace octavo::model {

Model load_folder(const std::filesystem::path& folder);
Model load_gguf(const std::filesystem::path& path);

// A size from a model's settings, from 1 to `most`. `source` and `key` are for the error.
int checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key,
                 int most = 1 << 24);
inline constexpr int kMaxLayers = 1024;
inline constexpr int kMaxExperts = 1024;
inline constexpr int kMaxHeads = 1024;
inline constexpr int kMaxContext = 1 << 30;

// Sets what the family alone decides.
void apply_family(const Family& family, ModelSpec& spec);

// Makes attention divide its scores by the root of `size`, in place of the head's. The model has QK norms.
void divide_scores_by_root_of(double size, Model& model);

// A format's tensor names, without .weight or .bias. Those of a layer follow `layer_prefix` and its number.
struct TensorNames {
  std::string_view embedding, final_norm, head, layer_prefix;
  std::string_view attention_norm, mlp_norm, q_norm, k_norm, q, k, v, o, gate, up, down;
  std::string_view after_attention_norm, after_mlp_norm;
  std::string_view qkv, gate_up, router;
};

// Takes a model's tensors from its files, and checks each one's shape.
class WeightReader {
 public:
  using Find = std::function<std::optional<formats::Tensor>(std::string_view)>;

  WeightReader(Find find, const TensorNames& names, std::string source)
      : find_(std::move(find)), names_(names), source_(std::move(source)) {}

  // Fills in the weights that model.spec implies. With model.tied, a file need not have a head.
  void read(Model& model, const Family& family, bool permuted);

  // Q, K and V take `input_size` inputs.
  LayerWeights layer(std::string_view prefix, const ModelSpec& spec, const Family& family, int input_size,
                     bool permuted = false, bool has_experts = false);

  std::vector<float> vector(const std::string& name, int size);
  Matrix matrix(const std::string& name, int rows, int columns);
  Linear linear(const std::string& name, int rows, int columns, bool needs_bias = false, RowOrder order = {});

  // A tensor that nothing has read stands for a feature that would be left out in silence.
  void refuse_unread(const std::vector<std::string_view>& all) const;

 private:
  void read_attention(const std::string& prefix, const ModelSpec& spec, const Family& family, int input_size,
                      bool permuted, LayerWeights& layer);
  std::vector<Mlp> read_experts(const std::string& prefix, const ModelSpec& spec);
  Matrix stacked(const std::string& name, int count, int rows, int columns);  // as one of count * rows
  formats::Tensor require(const std::string& name, const std::vector<std::int64_t>& shape);

  Find find_;
  TensorNames names_;
  std::string source_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace octavo::model
