#pragma once

#include <cstdint>
#include <vector>

#include "backend/openvino/settings.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"
#include "model/model.h"

namespace octavo::openvino {

// The forms that an NPU's compiler takes: floats, or integers with float16 scales and no zero point.
struct MatrixFormat {
  enum Type { f32, f16, i8, i4 };

  bool is_integer() const { return type == i8 || type == i4; }
  const char* name() const;

  Type type;
  int group;  // The number of columns that share a scale.
};

MatrixFormat choose_format(const model::Matrix& matrix, model::Role role, WeightMode mode);

std::size_t bytes_in(const MatrixFormat& format, const model::Matrix& matrix);

struct ConvertedMatrix {
  ConvertedMatrix(const model::Matrix& source, const MatrixFormat& format, base::ThreadPool& pool);

  base::LazyMemory values;            // [rows, columns]. The low nibble of a byte comes first.
  std::vector<std::uint16_t> scales;  // [rows, columns / group]
};

}  // namespace octavo::openvino
