#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace octavo::formats {

// The block types are laid out as GGUF stores them, except the last two. Those hold OpenVINO's weights with a
// zero point: a block is a float16 scale, a 16-bit zero point, and 32 unsigned levels as in Q4_0 or Q8_0.
enum class ElementType {
  f32,
  f16,
  bf16,
  q8_0,
  q4_0,
  q6_k,
  q4_1,
  q5_0,
  q5_1,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  iq4_nl,
  iq4_xs,
  mxfp4,
  iq1_s,
  iq1_m,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s,
  u4,
  u8,
};
inline constexpr int kElementTypes = 25;

std::string_view type_name(ElementType type);
int block_elements(ElementType type);  // 1 for the float types.
std::size_t byte_size(ElementType type, std::size_t elements);

// Empty if a dimension is negative, or if the product is so large that its size in bytes might overflow.
std::optional<std::uint64_t> count_elements(std::span<const std::int64_t> shape);

// Converts elements to floats. `out` must cover whole blocks. `data` may have any alignment.
void to_floats(ElementType type, const std::byte* data, std::span<float> out);

// A view into a mapped file.
struct Tensor {
  ElementType type = ElementType::f32;
  std::vector<std::int64_t> shape;  // The outermost dimension comes first, as in PyTorch.
  std::span<const std::byte> data;
};

}  // namespace octavo::formats
