#include "formats/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "formats/quantised.h"

namespace octavo::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

// These two are copied to the stack and have a fixed length, so their loops are vectorised even at -O2.
template <int kCount>
struct Float16Block {
  static constexpr int kElements = kCount;
  std::uint16_t values[kCount];

  void decode(float* __restrict out) const {
    for (int i = 0; i < kCount; ++i) out[i] = base::half_to_float(values[i]);
  }
};

template <int kCount>
struct BFloat16Block {
  static constexpr int kElements = kCount;
  std::uint16_t values[kCount];

  void decode(float* __restrict out) const {
    for (int i = 0; i < kCount; ++i) out[i] = std::bit_cast<float>(std::uint32_t{values[i]} << 16U);
  }
};

template <class Block>
void decode_blocks(const std::byte* data, std::span<float> out) {
  for (std::size_t i = 0, count = out.size() / Block::kElements; i < count; ++i) {
    Block block;
    std::memcpy(&block, data + i * sizeof(Block), sizeof(Block));
    block.decode(out.data() + i * Block::kElements);
  }
}

template <template <int> class Floats>
void decode_floats(const std::byte* data, std::span<float> out) {
  const std::size_t body = out.size() / 32 * 32;
  decode_blocks<Floats<32>>(data, out.first(body));
  decode_blocks<Floats<1>>(data + body * sizeof(Floats<1>), out.subspan(body));
}

struct TypeLayout {
  std::string_view name;
  int elements;
  std::size_t bytes;
};

// In the order of ElementType.
constexpr std::array<TypeLayout, kElementTypes> kTypeLayouts{
    {{"F32", 1, 4},      {"F16", 1, 2},        {"BF16", 1, 2},       {"Q8_0", 32, 34},
     {"Q4_0", 32, 18},   {"Q6_K", 256, 210},   {"Q4_1", 32, 20},     {"Q5_0", 32, 22},
     {"Q5_1", 32, 24},   {"Q2_K", 256, 84},    {"Q3_K", 256, 110},   {"Q4_K", 256, 144},
     {"Q5_K", 256, 176}, {"IQ4_NL", 32, 18},   {"IQ4_XS", 256, 136}, {"MXFP4", 32, 17},
     {"IQ1_S", 256, 50}, {"IQ1_M", 256, 56},   {"IQ2_XXS", 256, 66}, {"IQ2_XS", 256, 74},
     {"IQ2_S", 256, 82}, {"IQ3_XXS", 256, 98}, {"IQ3_S", 256, 110},  {"U4_ZERO", 32, 20},
     {"U8_ZERO", 32, 36}}};

void decode_quantised(ElementType type, const std::byte* data, std::span<float> out) {
  std::array<Run, 8> runs;  // 256 weights are a whole number of blocks of every type.
  for (std::size_t first = 0; first < out.size(); first += runs.size() * Run::kSize) {
    const std::size_t count = std::min(runs.size(), (out.size() - first) / Run::kSize);
    to_runs(type, data + byte_size(type, first), std::span(runs).first(count));
    for (std::size_t i = 0; i < count; ++i) runs[i].decode(&out[first + i * Run::kSize]);
  }
}

const TypeLayout& layout_of(ElementType type) { return kTypeLayouts[static_cast<std::size_t>(type)]; }

}  // namespace

std::string_view type_name(ElementType type) { return layout_of(type).name; }

int block_elements(ElementType type) { return layout_of(type).elements; }

std::size_t byte_size(ElementType type, std::size_t elements) {
  return elements / layout_of(type).elements * layout_of(type).bytes;
}

std::optional<std::uint64_t> count_elements(std::span<const std::int64_t> shape) {
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 56U;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || (extent != 0 && count > kMaxElements / extent)) return std::nullopt;
    count *= extent;
  }
  return count;
}

void to_floats(ElementType type, const std::byte* data, std::span<float> out) {
  if (out.empty()) return;
  switch (type) {
    case ElementType::f32:
      std::memcpy(out.data(), data, out.size_bytes());
      return;
    case ElementType::f16:
      return decode_floats<Float16Block>(data, out);
    case ElementType::bf16:
      return decode_floats<BFloat16Block>(data, out);
    default:
      return decode_quantised(type, data, out);
  }
}

}  // namespace octavo::formats
