#pragma once

#include <cstddef>
#include <cstdint>

// The data layouts of the CPU backend, and the table of functions that each instruction set fills in.
//
// Every output is one SIMD lane, summed in one fixed order, so it has the same bits in every tile shape and
// on every instruction set with a fused multiply-add.
namespace octavo::cpu {

inline constexpr int kPanelRows = 32;     // weight rows that are stored, and computed, together
inline constexpr int kBlockColumns = 32;  // inputs that share a scale
inline constexpr int kTileTokens = 16;    // cache slots that are stored together
inline constexpr int kSpanTiles = 16;     // tiles that share a softmax maximum
inline constexpr int kSpanTokens = kSpanTiles * kTileTokens;
inline constexpr int kMaxHeadSize = 512;

enum class Format { f32, f16, bf16, q8, q4, q5, q4k, q5k, q6, wide };
inline constexpr int kFormats = 10;

enum class KvType { f16, f32, q8 };
inline constexpr int kKvTypes = 3;

// 32 inputs of one token. Weights are stored unsigned, and the offsets take their bias out of a sum.
struct ActivationBlock {
  std::int8_t values[kBlockColumns];  // -127 to 127
  float scale;
  std::int32_t byte_offset;    // -128 * the sum of the values
  std::int32_t half_offset;    // -128 * the sum of the first 16
  std::int32_t nibble_offset;  // -8 * the sum
  float total;                 // the scale times the sum
};

// A panel is a row of blocks, and a block has kRuns runs of 32 columns. A "step" holds four neighbouring
// columns of each row, so that one vector of it, times four broadcast inputs, adds to as many outputs as it
// has lanes.
using Step = std::uint8_t[kPanelRows][4];

// A run's levels, unsigned. With fewer than 8 bits they lie in two planes, for the lower 4 bits and the rest.
// A plane of N bits is N steps, and has the run's step s in its step s % N, from bit s / N * N of each byte.
template <int kBits>
struct Levels {
  static constexpr int kLowBits = kBits == 8 ? 8 : 4;
  static constexpr int kHighBits = kBits - kLowBits;
  Step steps[kBits];
};

// Each kind of block is a case of formats::Run, with kBias added to its levels. A run has kScales scales and
// kMinimums minimums. What is called a scale here is f16.
template <int kLevelBits>
struct PlainBlock {
  static constexpr int kBits = kLevelBits, kBias = 1 << (kBits - 1), kRuns = 1, kScales = 1, kMinimums = 0;
  std::uint16_t scales[kPanelRows];
  Levels<kBits> levels[kRuns];
};

// Q4_K and Q5_K. Each run has a nibble of each word of factors.
template <int kLevelBits>
struct MinimumBlock {
  static constexpr int kBits = kLevelBits, kBias = 0, kRuns = 8, kScales = 1, kMinimums = 1;
  std::uint16_t scales[kPanelRows], min_scales[kPanelRows];
  std::uint32_t low_factors[kPanelRows], low_min_factors[kPanelRows];
  std::uint32_t high_factors[kPanelRows];  // two bits of the factor, and then two of the minimum's
  Levels<kBits> levels[kRuns];
};

struct Q6Block {
  static constexpr int kBits = 6, kBias = 32, kRuns = 8, kScales = 2, kMinimums = 0;
  std::uint16_t scales[kPanelRows];
  std::int8_t factors[kRuns][kPanelRows][2];
  Levels<kBits> levels[kRuns];
};

// Holds the rarer types without loss.
struct WideBlock {
  static constexpr int kBits = 8, kBias = 128, kRuns = 1, kScales = 1, kMinimums = 2;
  std::uint16_t scales[kPanelRows], min_scales[kPanelRows];
  std::int8_t factors[kPanelRows][2];  // the second is unused
  std::int8_t min_factors[kPanelRows][2];
  Levels<kBits> levels[kRuns];
};

template <class Element>
struct FloatBlock {
  static constexpr int kRuns = 1;
  Element columns[kBlockColumns][kPanelRows];
};

// One panel times some tokens. Quantised formats read `blocks`, and float formats `floats`.
struct PanelProduct {
  const std::byte* panel;
  int block_count;  // of 32 columns
  int tokens;
  const ActivationBlock* blocks;  // [tokens, block_count]
  const float* floats;            // [tokens, block_count * kBlockColumns]
  float* out;                     // [tokens, kPanelRows]
};

inline constexpr int kMatrixTokens = 16;

// One block of 16 tokens, as a matrix unit reads it.
struct alignas(64) ActivationTile {
  std::int8_t values[kMatrixTokens][kBlockColumns];
  float scales[kMatrixTokens];
  float totals[kMatrixTokens], half_totals[2][kMatrixTokens];
};

// One panel times whole tiles of tokens. After an odd number of blocks, each row of tiles has one of zeros.
struct TileProduct {
  const std::byte* panel;
  int block_count;
  int tiles;
  const ActivationTile* inputs;  // [tiles, stride]
  std::size_t stride;
  float* out;  // [tiles * kMatrixTokens, kPanelRows]
};

struct MatrixKernels {
  void (*multiply[kFormats])(const TileProduct& product);  // by Format, for the quantised ones
};

// One head's vector in 8 bits: this, and then its levels.
struct ByteHead {
  float scale;
  std::int32_t offset;  // -128 * the sum of the levels
};

// A query's softmax so far. It starts with max = -infinity, sum = 0 and a zeroed `out`.
struct Query {
  const void* values;  // head_size floats, already scaled; for a q8 cache, a ByteHead
  float* out;          // head_size; not yet divided by the sum
  int first, end;      // the logical positions that it sees
  float max, sum;
};

// One KV head's part of positions [start, start + kSpanTokens), where start is a multiple of kSpanTokens.
// A tile holds its keys as [head_size, kTileTokens] and then its values as [kTileTokens, head_size].
// In q8 they are [head_size / 4, kTileTokens, 4] with 128 added, and [kTileTokens / 2, head_size, 2]; and
// then come the keys' scales and the values' scales, in f16.
struct Span {
  const std::byte* tiles[kSpanTiles];  // only those that some query sees need be set
  int start;
  int head_size;                            // a multiple of 16
  const std::byte* ahead[kSpanTiles] = {};  // tiles that come next, to fetch meanwhile; all of them, or none
};

inline constexpr int kEstimateTokens = 64;

// For each group of `stride` queries and each of `stride` keys, the sum or the largest of the scores on their
// antidiagonal.
struct Antidiagonals {
  const float* patterns;  // [groups, head_size, kTileTokens]: each lane has the query that meets its key
  const float* keys;      // [kEstimateTokens / kTileTokens, head_size, kTileTokens]
  float* out;             // [groups, out_stride], of which each row gets kEstimateTokens / stride
  std::size_t out_stride;
  int groups, head_size;
  int stride;  // divides kTileTokens
  bool largest;
};

// Counts are multiples of kBlockColumns unless they say otherwise.
struct Kernels {
  void (*multiply[kFormats])(const PanelProduct& product);                // by Format
  void (*attend[kKvTypes])(const Span& span, Query* queries, int count);  // by KvType
  void (*merge)(const Query& part, int head_size, Query& query);
  void (*unpack_keys[kKvTypes])(const std::byte* tile, int head_size,
                                float* out);  // [head_size, kTileTokens]
  void (*antidiagonals)(const Antidiagonals& task, int first_group);
  // value = exp((value - the largest) * factor), for a multiple of 16. Returns their sum.
  float (*exponentials)(float* values, int count, float factor);
  // Turns a head so that its outliers are shared out. It multiplies dot products by size & -size.
  void (*spread_outliers)(float* head, int size);
  void (*quantize_head)(const float* in, int size, ByteHead* out);
  void (*quantize)(const float* in, int count, ActivationBlock* out, int out_stride);
  // One block of weights as values from -8 to 7. Returns their scale.
  float (*quantize_nibbles)(const float* in, std::int8_t* out);
  // `count` is a multiple of 16, with zeros after the first `size`.
  void (*rms_norm)(const float* in, const float* weights, int count, int size, float epsilon, float* out);
  void (*gate[2])(float* gate, const float* up, int count);  // gate = f(gate) * up, by model::Activation
  void (*to_half)(const float* in, int count, std::uint16_t* out);  // saturates; a multiple of 16
  const MatrixKernels* matrix = nullptr;                            // where the processor has a matrix unit
};

// Each is defined only for its architecture, and runs only on a processor that has it.
extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx2VnniKernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kAvx512VnniKernels;
extern const Kernels kNeonKernels;
extern const MatrixKernels kAmxKernels;

}  // namespace octavo::cpu
