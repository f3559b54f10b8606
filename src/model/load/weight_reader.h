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

 private:
  struct Output {
    Role role;
    int rows;
    RowOrder order;
  };

  void read_mixer(int layer, const Attention& attention);
  void read_mixer(int layer, const DeltaNet& delta_net);
  void read_gated_queries(int layer, const Attention& attention, RowOrder order);
  void read_shared_expert(int layer, const Experts& experts);
  void read_mlp(int layer, const Mlp& mlp);
  void read_mlp(int layer, const Experts& experts);
  void read_stacked_experts(int layer, const Experts& experts);
  void read_lm_head();

  // Reads matrices that have the same input, from a tensor each or from one that they share.
  void read_linears(int layer, int columns, std::initializer_list<Output> outputs);
  std::vector<float>& read_norm(WeightId id, int size, RowOrder order = {});
  std::string name(WeightId id) const { return prefix_(id) + layout_.names.at(id.role); }

  TensorReader& tensors_;
  const TensorLayout& layout_;
  Prefix prefix_;
  Model& model_;
};

}  // namespace octavo::model
