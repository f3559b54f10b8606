#pragma once

#include <vector>

#include "model/model.h"

namespace octavo::cpu {

// The place of a layer's role in a table of table_size(spec). A decode step finds weights by arithmetic, not
// by a search.
inline std::size_t table_index(model::WeightId id) {
  return static_cast<std::size_t>(id.layer - model::kNoLayer) * model::kRoles + static_cast<int>(id.role);
}
inline std::size_t table_size(const model::ModelSpec& spec) {
  return (spec.layers.size() + 1) * model::kRoles;
}

// A model's norms and its other vectors. Each is padded, and then has a whole block of zeros.
class Vectors {
 public:
  explicit Vectors(const model::Model& model);

  const float* norm(model::WeightId id) const { return vectors_[table_index(id)].data(); }
  const float* norm_bias(model::WeightId id) const { return biases_[table_index(id)].data(); }  // Or null.

 protected:
  std::vector<std::vector<float>> vectors_, biases_;
};

}  // namespace octavo::cpu
