#pragma once

#include <cstdint>

#include "backend/openvino/settings.h"
#include "base/thread_pool.h"
#include "model/model.h"

namespace octavo::openvino {

// Floats, or signed integers. An integer weight is scale * level, plus its group's offset if there is one.
// Offsets take the place of zero points, which the NPU's compiler rejects in weights that are inputs.
struct MatrixFormat {
  enum Type { f32, f16, i8, i4 };

  bool operator==(const MatrixFormat&) const = default;
  bool is_integer() const { return type >= i8; }
  const char* name() const;

  Type type;
  int group;                  // The number of columns that share a scale.
  bool keeps_levels = false;  // They are those of the model's file.
  bool has_offsets = false;
};

MatrixFormat choose_format(const model::Linear& linear, model::Role role, const Settings& settings);

std::size_t bytes_in(const MatrixFormat& format, const model::Matrix& matrix);

struct ConvertedMatrix {
  std::byte* values;  // [rows, columns]. The low nibble of a byte comes first.
  // Both are [rows, columns / group] in float16, if the format has them. An offset is stored times `group`.
  std::uint16_t *scales, *offsets;
};

// Returns the ends of what it has written.
ConvertedMatrix convert_matrix(const model::Matrix& source, const MatrixFormat& format,
                               base::ThreadPool& pool, const ConvertedMatrix& out);

}  // namespace octavo::openvino
