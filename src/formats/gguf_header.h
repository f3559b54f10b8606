#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "formats/tensor.h"

namespace octavo::formats {

// Numbered as in the file.
enum class GgufType : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

struct GgufValue {
  GgufType type = GgufType::u8;
  std::span<const std::byte> bytes;  // The value as stored. Its lengths have been checked against the file.
};

struct GgufTensor {
  Tensor tensor;
  std::string unsupported_type;  // The name of a type that cannot be read. `tensor` then has no data.
};

// All views point into the file.
struct GgufHeader {
  std::map<std::string_view, GgufValue> values;
  std::map<std::string_view, GgufTensor> tensors;
};

GgufHeader parse_gguf_header(std::span<const std::byte> file, std::string_view source);

}  // namespace octavo::formats
