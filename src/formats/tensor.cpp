#include "formats/tensor.h"

#include <array>
#include <bit>
#include <cstring>

#include "base/half.h"

namespace octavo::formats {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

// Each block is copied to the stack first. That settles alignment, and with its fixed length and no aliasing
// the compiler vectorises the loop over it at -O2.
struct BlockQ8 {
  static constexpr int kElements = 32;
  std::uint16_t scale;
  std::int8_t values[32];

  void decode(float* __restrict out) const {
    const float factor = base::half_to_float(scale);
    for (int i = 0; i < 32; ++i) out[i] = factor * static_cast<float>(values[i]);
  }
};

struct BlockQ4 {
  static constexpr int kElements = 32;
  std::uint16_t scale;
  std::uint8_t pairs[16];  // element i in the low half of byte i, element i + 16 in the high half

  void decode(float* __restrict out) const {
    const float factor = base::half_to_float(scale);
    for (int i = 0; i < 16; ++i) {
      out[i] = factor * static_cast<float>((pairs[i] & 15) - 8);
      out[i + 16] = factor * static_cast<float>((pairs[i] >> 4) - 8);
    }
  }
};

// Two halves of four runs of 32 elements. A half's runs share 64 bytes of `low` and 32 of `high`.
struct BlockQ6 {
  static constexpr int kElements = 256;
  std::uint8_t low[128];   // 4 bits each
  std::uint8_t high[64];   // 2 bits each
  std::int8_t scales[16];  // one for 16 elements
  std::uint16_t scale;

  void decode(float* __restrict out) const {
    const float block_factor = base::half_to_float(scale);
    for (int group = 0; group < 16; ++group) {
      const int half = group / 8;
      const int run = group / 2 % 4;
      const std::uint8_t* lows = low + half * 64 + run % 2 * 32 + group % 2 * 16;
      const std::uint8_t* highs = high + half * 32 + group % 2 * 16;
      const float factor = block_factor * static_cast<float>(scales[group]);
      for (int i = 0; i < 16; ++i) {
        const int value = ((lows[i] >> (run / 2 * 4)) & 15) | (((highs[i] >> (run * 2)) & 3) << 4);
        out[group * 16 + i] = factor * static_cast<float>(value - 32);
      }
    }
  }
};

template <int kCount>
struct RunF16 {
  static constexpr int kElements = kCount;
  std::uint16_t values[kCount];

  void decode(float* __restrict out) const {
    for (int i = 0; i < kCount; ++i) out[i] = base::half_to_float(values[i]);
  }
};

template <int kCount>
struct RunBf16 {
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

template <template <int> class Run>
void decode_runs(const std::byte* data, std::span<float> out) {
  const std::size_t body = out.size() / 32 * 32;
  decode_blocks<Run<32>>(data, out.first(body));
  decode_blocks<Run<1>>(data + body * sizeof(Run<1>), out.subspan(body));
}

struct TypeLayout {
  std::string_view name;
  int elements;
  std::size_t bytes;
};

static_assert(sizeof(BlockQ8) == 34 && sizeof(BlockQ4) == 18 && sizeof(BlockQ6) == 210);

// In the order of ElementType.
constexpr std::array<TypeLayout, 6> kTypeLayouts{{
    {"F32", 1, 4},
    {"F16", 1, 2},
    {"BF16", 1, 2},
    {"Q8_0", BlockQ8::kElements, sizeof(BlockQ8)},
    {"Q4_0", BlockQ4::kElements, sizeof(BlockQ4)},
    {"Q6_K", BlockQ6::kElements, sizeof(BlockQ6)},
}};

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
      return decode_runs<RunF16>(data, out);
    case ElementType::bf16:
      return decode_runs<RunBf16>(data, out);
    case ElementType::q8_0:
      return decode_blocks<BlockQ8>(data, out);
    case ElementType::q4_0:
      return decode_blocks<BlockQ4>(data, out);
    case ElementType::q6_k:
      return decode_blocks<BlockQ6>(data, out);
  }
}

}  // namespace octavo::formats
