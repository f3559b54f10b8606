#pragma once

#include <initializer_list>

#include "model/load/description.h"
#include "model/load/tensor_reader.h"
#include "model/model.h"

namespace octavo::model {

// Gives a model the weights that its spec calls for. Its arguments must outlive it.
class WeightReader {
 public:
  // What comes before the layout's name of a weight, such as "model.layers.3.".
  using Prefix = std::function<std::string(WeightId)>;

  WeightReader(TensorReader& tensors, const TensorLayout& layout, Prefix prefix, Model& model)
      : tensors_(tensors), layout_(layout), prefix_(std::move(prefix)), model_(model) {}

  void read_all();
  void read_layers();
  void read_mtp_head();  // All of it but what it borrows from its model.

 private:
  struct Output {
    Role role;
    int rows;
    RowOrder order;
  };

  // mixer_weights.cpp has these.
  void read_mixer(int layer, const Attention& attention);
  void read_mixer(int layer, const DeltaNet& delta_net);
  void read_mixer(int layer, const ShortConv& short_conv);
  void read_mixer(int layer, const Mamba2& mamba);
  static void read_mixer(int /*layer*/, NoBranch /*none*/) {}
  void read_qkv(int layer, const Attention& attention, RowOrder order);
  void read_gated_queries(int layer, const Attention& attention, RowOrder order);
  void read_convolution(int layer, int channels, int taps);
  void read_decays(int layer, int heads);

  // `names` are those of the layer's own MLP, or of its expert with this number.
  void read_mlp(int layer, const Mlp& mlp, const TensorNames& names, int expert = 0);
  void read_experts(int layer, const Experts& experts);
  void read_stacked_experts(int layer, const Experts& experts);
  void read_norms_around_experts(int layer, const Experts& experts);
  void read_layer_inputs();
  void read_positions_and_types();
  void read_lm_head();

  // Reads matrices that have the same input, from a tensor each or from one that they share.
  void read_linears(int layer, int columns, std::initializer_list<Output> outputs, const TensorNames& names,
                    int expert);
  void read_linears(int layer, int columns, std::initializer_list<Output> outputs) {
    read_linears(layer, columns, outputs, layout_.names, 0);
  }
  std::vector<float>& read_norm(WeightId id, int size, RowOrder order = {});
  std::vector<float>& read_vector(WeightId id, int size);
  void read_vector_or_zeros(WeightId id, int size);
  std::string name(WeightId id) const { return prefix_(id) + layout_.names.at(id.role); }

  TensorReader& tensors_;
  const TensorLayout& layout_;
  Prefix prefix_;
  Model& model_;
};

}  // namespace octavo::model
