#pragma once

#include <cstdint>

#include "backend/openvino/settings.h"
#include "base/thread_pool.h"
#include "model/model.h"

namespace octavo::openvino {

// Floats, or integers with float16 scales. The unsigned types also have float16 zero points.
struct MatrixFormat {
  enum Type { f32, f16, i8, i4, u8, u4 };

  bool operator==(const MatrixFormat&) const = default;
  bool is_integer() const { return type >= i8; }
  bool has_zero_points() const { return type >= u8; }
  const char* name() const;

  Type type;
  int group;                  // The number of columns that share a scale.
  bool keeps_levels = false;  // They are those of the model's file.
};

MatrixFormat choose_format(const model::Linear& linear, model::Role role, const Settings& settings);

std::size_t bytes_in(const MatrixFormat& format, const model::Matrix& matrix);

struct ConvertedMatrix {
  std::byte* values;                    // [rows, columns]. The low nibble of a byte comes first.
  std::uint16_t *scales, *zero_points;  // [rows, columns / group], if the format has them.
};

// Returns the ends of what it has written.
ConvertedMatrix convert_matrix(const model::Matrix& source, const MatrixFormat& format,
                               base::ThreadPool& pool, const ConvertedMatrix& out);

}  // namespace octavo::openvino
