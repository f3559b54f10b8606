#include "backend/cpu/vectors.h"

#include "backend/cpu/packed_matrix.h"

namespace octavo::cpu {

Vectors::Vectors(const model::Model& model) : vectors_(table_size(model.spec)), biases_(vectors_.size()) {
  const auto pad = [](std::vector<float> values) {
    values.resize(padded(static_cast<int>(values.size())) + kBlockColumns);
    return values;
  };
  for (const auto& [id, values] : model.norms) vectors_[table_index(id)] = pad(values);
  for (const auto& [id, values] : model.norm_biases) biases_[table_index(id)] = pad(values);
}

}  // namespace octavo::cpu
