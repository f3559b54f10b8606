#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

namespace octavo::openvino {

namespace c {
struct Tensor;
}

enum class Type { f32, f16, i8, i4, i64, u8, boolean };

struct TypeTraits {
  const char* name;
  const char* precision;  // Its other name in IR.
  int bits;
};

inline TypeTraits traits_of(Type type) {
  constexpr TypeTraits kAll[] = {{"f32", "FP32", 32},   {"f16", "FP16", 16}, {"i8", "I8", 8},
                                 {"i4", "I4", 4},       {"i64", "I64", 64},  {"u8", "U8", 8},
                                 {"boolean", "BOOL", 8}};
  return kAll[static_cast<int>(type)];
}

using Sizes = std::vector<std::int64_t>;

inline std::int64_t count_elements(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

struct TensorType {
  std::size_t byte_size() const { return (count_elements(shape) * traits_of(element).bits + 7) / 8; }

  Type element = Type::f32;
  Sizes shape;
};

// Copies share the memory.
struct Tensor {
  explicit operator bool() const { return data != nullptr; }
  std::span<std::byte> bytes() const { return {data.get(), type.byte_size()}; }

  TensorType type;
  std::shared_ptr<std::byte> data;
  c::Tensor* handle = nullptr;  // If OpenVINO has allocated the memory. `data` owns it.
};

}  // namespace octavo::openvino
