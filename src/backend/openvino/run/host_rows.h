#pragma once

#include <algorithm>
#include <span>

#include "backend/openvino/api/tensor.h"
#include "base/half.h"
#include "formats/tensor.h"

namespace octavo::openvino {

// The host's view of a port of float32 or float16, as rows along its last axis. The tensor must outlive it.
class HostRows {
 public:
  explicit HostRows(const Tensor& tensor)
      : data_(tensor.data.get()),
        type_(tensor.type.element == Type::f16 ? formats::ElementType::f16 : formats::ElementType::f32),
        width_(tensor.type.shape.back()),
        rows_(static_cast<int>(count_elements(tensor.type.shape) / width_)) {}

  std::size_t width() const { return width_; }
  int rows() const { return rows_; }
  bool has_halves() const { return type_ == formats::ElementType::f16; }
  std::byte* row(int index) const { return data_ + index * formats::byte_size(type_, width_); }

  // The port holds the true numbers divided by `factor`.
  void read(int index, float* out, float factor = 1) const {
    formats::to_floats(type_, row(index), {out, width_});
    for (std::size_t i = 0; factor != 1 && i < width_; ++i) out[i] *= factor;
  }

  void write(int index, const float* in, float factor = 1) const {
    const float inverse = 1 / factor;
    if (has_halves()) {
      std::transform(in, in + width_, reinterpret_cast<std::uint16_t*>(row(index)),
                     [=](float value) { return base::float_to_half(value * inverse); });
    } else {
      std::transform(in, in + width_, reinterpret_cast<float*>(row(index)),
                     [=](float value) { return value * inverse; });
    }
  }

  void clear_from(int first_row) const { std::fill(row(first_row), row(rows_), std::byte{0}); }

 private:
  std::byte* data_;
  formats::ElementType type_;
  std::size_t width_;
  int rows_;
};

}  // namespace octavo::openvino
