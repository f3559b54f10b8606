// GGUF's quantised block types. Each struct has the layout of one block in the file, and `read` unpacks the
// run with the given index. A block is first copied to the stack, which aligns it and rules out aliasing, so
// the compiler vectorises the loops over it.

#include "formats/quantised.h"

#include <algorithm>
#include <cstring>

#include "formats/grids.h"

namespace octavo::formats {
namespace {

template <class Level>
void fill(Run& run, const Level& level) {
  for (int i = 0; i < Run::kSize; ++i) run.levels[i] = static_cast<std::int8_t>(level(i));
}

std::array<std::int8_t, 2> pair_of(int first, int second) {
  return {static_cast<std::int8_t>(first), static_cast<std::int8_t>(second)};
}

// Weight i is in the low nibble of byte i, and weight i + 16 is in the high nibble.
void add_nibbles(Run& run, const std::uint8_t (&pairs)[16], int bias) {
  for (int i = 0; i < 16; ++i) {
    run.levels[i] = static_cast<std::int8_t>(run.levels[i] + (pairs[i] & 15) - bias);
    run.levels[i + 16] = static_cast<std::int8_t>(run.levels[i + 16] + (pairs[i] >> 4) - bias);
  }
}

// Bit i of `bits` is the fifth bit of weight i. The multiplication spreads four bits over four bytes.
void set_fifth_bits(Run& run, const std::uint8_t (&bits)[4]) {
  for (int nibble = 0; nibble < 8; ++nibble) {
    const std::uint32_t spread = ((bits[nibble / 2] >> (nibble % 2 * 4) & 15U) * 0x00204081U & 0x01010101U)
                                 << 4U;
    std::memcpy(&run.levels[4 * nibble], &spread, 4);
  }
}

void look_up_nibbles(Run& run, const std::uint8_t (&pairs)[16], const Codebook& codebook) {
  add_nibbles(run, pairs, 0);
  for (std::int8_t& level : run.levels) level = codebook[level];
}

struct StoredQ8 {
  std::uint16_t scale;
  std::int8_t values[32];

  void read(int /*index*/, Run& run) const { std::memcpy(run.levels.data(), values, 32); }
};

struct StoredQ4 {
  std::uint16_t scale;
  std::uint8_t pairs[16];

  void read(int /*index*/, Run& run) const { add_nibbles(run, pairs, 8); }
};

struct StoredIQ4NL : StoredQ4 {
  void read(int /*index*/, Run& run) const { look_up_nibbles(run, pairs, kNonLinearLevels); }
};

struct StoredMxfp4 {
  static constexpr std::uint16_t scale = 0x3800;  // A half.
  std::uint8_t exponent, pairs[16];

  void read(int /*index*/, Run& run) const {
    run.exponent = exponent;
    look_up_nibbles(run, pairs, kFloat4Levels);
  }
};

struct StoredQ5 {
  std::uint16_t scale;
  std::uint8_t high[4], pairs[16];

  void read(int /*index*/, Run& run) const {
    set_fifth_bits(run, high);
    add_nibbles(run, pairs, 16);
  }
};

// Q4_1 and Q5_1 add an offset to each weight.
struct StoredQ4WithOffset {
  std::uint16_t scale, min_scale;
  std::uint8_t pairs[16];

  void read(int /*index*/, Run& run) const {
    run.min_factors = {-1, -1};
    add_nibbles(run, pairs, 0);
  }
};

struct StoredQ5WithOffset {
  std::uint16_t scale, min_scale;
  std::uint8_t high[4], pairs[16];

  void read(int /*index*/, Run& run) const {
    run.min_factors = {-1, -1};
    set_fifth_bits(run, high);
    add_nibbles(run, pairs, 0);
  }
};

struct StoredU4 {
  std::uint16_t scale, zero_point;
  std::uint8_t pairs[16];

  void read(int /*index*/, Run& run) const {
    run.min_scale = scale;
    run.min_factors = pair_of(zero_point & 15, zero_point & 15);
    add_nibbles(run, pairs, 0);
  }
};

// A run's levels are signed, so 128 is taken from both them and the zero point.
struct StoredU8 {
  std::uint16_t scale, zero_point;
  std::uint8_t values[32];

  void read(int /*index*/, Run& run) const {
    run.min_scale = scale;
    run.min_factors = pair_of(zero_point - 128, zero_point - 128);
    fill(run, [&](int i) { return values[i] - 128; });
  }
};

// All the types from here on have eight runs in a block. In the K types, several runs share a group of 32
// bytes, and each run's weight i takes some bits of byte i.
using Bytes = std::uint8_t[32];

struct StoredQ2K {
  std::uint8_t factors[8][2];  // The scale's factor is in the low nibble, and the minimum's in the high one.
  Bytes low[2];
  std::uint16_t scale, min_scale;

  void read(int index, Run& run) const {
    run.factors = pair_of(factors[index][0] & 15, factors[index][1] & 15);
    run.min_factors = pair_of(factors[index][0] >> 4, factors[index][1] >> 4);
    fill(run, [&](int i) { return low[index / 4][i] >> (index % 4 * 2) & 3; });
  }
};

struct StoredQ3K {
  Bytes high, low[2];
  std::uint8_t low_factors[8], high_factors[4];
  std::uint16_t scale;

  void read(int index, Run& run) const {
    const auto factor = [&](int n) {
      return ((low_factors[n % 8] >> (n / 8 * 4) & 15) | (high_factors[n % 4] >> (n / 4 * 2) & 3) << 4) - 32;
    };
    run.factors = pair_of(factor(2 * index), factor(2 * index + 1));
    fill(run, [&](int i) {
      return ((low[index / 4][i] >> (index % 4 * 2) & 3) | (high[i] >> index & 1) << 2) - 4;
    });
  }
};

// The 6-bit factors of Q4_K and Q5_K. Runs 0 to 3 use the low six bits of `first`. Runs 4 to 7 have their low
// four bits in `last`, and their high two bits at the top of `first`.
struct StoredFactors {
  std::uint8_t first[2][4], last[4];

  void read(int index, Run& run) const {
    const auto factor = [&](int kind) {
      return index < 4 ? first[kind][index] & 63
                       : (last[index - 4] >> (4 * kind) & 15) | first[kind][index - 4] >> 6 << 4;
    };
    run.factors = pair_of(factor(0), factor(0));
    run.min_factors = pair_of(factor(1), factor(1));
  }
};

struct StoredQ4K {
  std::uint16_t scale, min_scale;
  StoredFactors factors;
  Bytes low[4];

  void read(int index, Run& run) const {
    factors.read(index, run);
    fill(run, [&](int i) { return low[index / 2][i] >> (index % 2 * 4) & 15; });
  }
};

struct StoredQ5K {
  std::uint16_t scale, min_scale;
  StoredFactors factors;
  Bytes high, low[4];

  void read(int index, Run& run) const {
    factors.read(index, run);
    fill(run,
         [&](int i) { return (low[index / 2][i] >> (index % 2 * 4) & 15) | (high[i] >> index & 1) << 4; });
  }
};

struct StoredQ6K {
  Bytes low[2][2], high[2];
  std::int8_t factors[8][2];
  std::uint16_t scale;

  void read(int index, Run& run) const {
    const int within = index % 4;
    run.factors = {factors[index][0], factors[index][1]};
    fill(run, [&](int i) {
      return ((low[index / 4][within % 2][i] >> (within / 2 * 4) & 15) |
              (high[index / 4][i] >> (within * 2) & 3) << 4) -
             32;
    });
  }
};

struct StoredIQ4XS {
  std::uint16_t scale, high_factors;
  std::uint8_t low_factors[4], pairs[8][16];

  void read(int index, Run& run) const {
    const int factor =
        ((low_factors[index / 2] >> (index % 2 * 4) & 15) | (high_factors >> (2 * index) & 3) << 4) - 32;
    run.factors = pair_of(factor, factor);
    look_up_nibbles(run, pairs[index], kNonLinearLevels);
  }
};

// In the types with a grid, a stored factor n stands for 2n + 1.
std::array<std::int8_t, 2> odd_factors(unsigned first, unsigned second) {
  return pair_of(static_cast<int>(2 * first + 1), static_cast<int>(2 * second + 1));
}

// A group of 8 weights may store only 7 signs, because it has an even number of negative ones.
std::uint32_t with_eighth_sign(std::uint32_t seven) { return seven | (std::popcount(seven) % 2U) << 7U; }

// Four groups' signs, under a factor in the top nibble.
struct SignsAndFactor {
  std::uint16_t halves[2];

  template <class Grid>
  void read(const Grid& grid, Run& run) const {
    const auto word = std::bit_cast<std::uint32_t>(halves);
    std::uint32_t signs = 0;
    for (int group = 0; group < 4; ++group)
      signs |= with_eighth_sign(word >> (7 * group) & 127U) << (8 * group);
    run.factors = odd_factors(word >> 28U, word >> 28U);
    run.look_up_points(grid, signs);
  }
};

struct StoredIQ1S {
  std::uint16_t scale;
  std::uint8_t low[8][4];
  std::uint16_t rest[8];  // Three more bits of each index, the factor, and the twelfth bit of all four.

  void read(int index, Run& run) const {
    for (int i = 0; i < 4; ++i)
      run.points[i] = low[index][i] | (rest[index] >> (3 * i) & 7) << 8 | rest[index] >> 15 << 11;
    run.factors = odd_factors(rest[index] >> 12 & 7, rest[index] >> 12 & 7);
    run.look_up_points(kIq1Grid, 0);
  }
};

struct StoredIQ1M {
  std::uint8_t low[8][4];
  std::uint16_t high[8];
  std::uint16_t factors[4];  // Each has four of 3 bits, under one nibble of the scale.

  void read(int index, Run& run) const {
    for (int i = 0; i < 4; ++i) {
      run.points[i] = low[index][i] | (high[index] >> (4 * i) & 15) << 8;
      run.scale |= factors[i] >> 12 << (4 * i);
    }
    const unsigned own = factors[index / 2] >> (index % 2 * 6);
    run.factors = odd_factors(own & 7, own >> 3 & 7);
    run.look_up_points(kIq1Grid, 0);
  }
};

struct StoredIQ2XXS {
  std::uint16_t scale;
  struct {
    std::uint8_t points[4];
    SignsAndFactor rest;
  } runs[8];

  void read(int index, Run& run) const {
    for (int i = 0; i < 4; ++i) run.points[i] = runs[index].points[i];
    runs[index].rest.read(kIq2XxsGrid, run);
  }
};

struct StoredIQ2XS {
  std::uint16_t scale, groups[8][4];  // A group has an index of 9 bits, under its signs.
  std::uint8_t factors[8];

  void read(int index, Run& run) const {
    std::uint32_t signs = 0;
    for (int i = 0; i < 4; ++i) {
      run.points[i] = groups[index][i] & 511;
      signs |= with_eighth_sign(groups[index][i] >> 9) << (8 * i);
    }
    run.factors = odd_factors(factors[index] & 15, factors[index] >> 4);
    run.look_up_points(kIq2XsGrid, signs);
  }
};

struct StoredIQ2S {
  std::uint16_t scale;
  std::uint8_t low[8][4], signs[8][4], high[8], factors[8];

  void read(int index, Run& run) const {
    for (int i = 0; i < 4; ++i) run.points[i] = low[index][i] | (high[index] >> (2 * i) & 3) << 8;
    run.factors = odd_factors(factors[index] & 15, factors[index] >> 4);
    run.look_up_points(kIq2SGrid, std::bit_cast<std::uint32_t>(signs[index]));
  }
};

struct StoredIQ3XXS {
  std::uint16_t scale;
  std::uint8_t points[8][8];
  SignsAndFactor rest[8];

  void read(int index, Run& run) const {
    for (int i = 0; i < 8; ++i) run.points[i] = points[index][i];
    rest[index].read(kIq3XxsGrid, run);
  }
};

struct StoredIQ3S {
  std::uint16_t scale;
  std::uint8_t low[8][8], high[8], signs[8][4], factors[4];

  void read(int index, Run& run) const {
    for (int i = 0; i < 8; ++i) run.points[i] = low[index][i] | (high[index] >> i & 1) << 8;
    const unsigned factor = factors[index / 2] >> (index % 2 * 4) & 15;
    run.factors = odd_factors(factor, factor);
    run.look_up_points(kIq3SGrid, std::bit_cast<std::uint32_t>(signs[index]));
  }
};

template <class Stored>
void read_blocks(const std::byte* data, std::span<Run> out) {
  constexpr int kRuns = sizeof(Stored) > sizeof(StoredU8) ? 8 : 1;
  for (std::size_t first = 0; first < out.size(); first += kRuns, data += sizeof(Stored)) {
    Stored block;
    std::memcpy(&block, data, sizeof(Stored));
    for (int index = 0; index < kRuns; ++index) {
      Run run;
      if constexpr (requires { block.scale; }) run.scale = block.scale;
      if constexpr (requires { block.min_scale; }) run.min_scale = block.min_scale;
      block.read(index, run);
      out[first + index] = run;
    }
  }
}

}  // namespace

void to_runs(ElementType type, const std::byte* data, std::span<Run> out) {
  // In the order of ElementType.
  constexpr std::array kReaders{read_blocks<StoredQ8>,     read_blocks<StoredQ4>,
                                read_blocks<StoredQ6K>,    read_blocks<StoredQ4WithOffset>,
                                read_blocks<StoredQ5>,     read_blocks<StoredQ5WithOffset>,
                                read_blocks<StoredQ2K>,    read_blocks<StoredQ3K>,
                                read_blocks<StoredQ4K>,    read_blocks<StoredQ5K>,
                                read_blocks<StoredIQ4NL>,  read_blocks<StoredIQ4XS>,
                                read_blocks<StoredMxfp4>,  read_blocks<StoredIQ1S>,
                                read_blocks<StoredIQ1M>,   read_blocks<StoredIQ2XXS>,
                                read_blocks<StoredIQ2XS>,  read_blocks<StoredIQ2S>,
                                read_blocks<StoredIQ3XXS>, read_blocks<StoredIQ3S>,
                                read_blocks<StoredU4>,     read_blocks<StoredU8>};
  kReaders.at(static_cast<int>(type) - static_cast<int>(ElementType::q8_0))(data, out);
}

std::byte* write_block(ElementType type, std::span<const int, Run::kSize> levels, std::uint16_t scale,
                       std::uint16_t zero_point, std::byte* out) {
  const std::array header{scale, zero_point};
  const bool is_unsigned = type == ElementType::u4 || type == ElementType::u8;
  out = std::ranges::copy(std::as_bytes(std::span(header).first(is_unsigned ? 2 : 1)), out).out;
  if (type == ElementType::q8_0 || type == ElementType::u8)
    return std::ranges::transform(levels, out, [](int level) { return static_cast<std::byte>(level); }).out;
  const int bias = is_unsigned ? 0 : 8;
  for (int i = 0; i < 16; ++i)
    *out++ = static_cast<std::byte>((levels[i] + bias) | (levels[i + 16] + bias) << 4);
  return out;
}

}  // namespace octavo::formats
