#include "backend/cpu/vectors.h"

#include "backend/cpu/packed_matrix.h"

namespace octavo::cpu {

Vectors::Vectors(const model::Model& model) : vectors_(table_size(model.spec)) {
  for (const auto& [id, values] : model.norms)
    (vectors_[table_index(id)] = values).resize(padded(static_cast<int>(values.size())) + kBlockColumns);
}

}  // namespace octavo::cpu
