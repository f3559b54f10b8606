#pragma once

#include <cstddef>
#include <cstdint>

// The data layouts of the CPU backend, and the table of functions that each instruction set fills in.
//
// Every output is one SIMD lane, summed in one fixed order, so it has the same bits in every tile shape and
// on every instruction set with a fused multiply-add.
namespace octavo::cpu {

inline constexpr int kPanelRows = 32;     // Weight rows that are stored and multiplied together.
inline constexpr int kBlockColumns = 32;  // Activations that share a quantisation scale.
inline constexpr int kTileTokens = 16;    // Tokens whose keys and values are stored together.
inline constexpr int kSpanTiles = 16;     // KV tiles in a span, which has a softmax of its own.
inline constexpr int kSpanTokens = kSpanTiles * kTileTokens;
inline constexpr int kMaxHeadSize = 512;
// Without AMX, this many queries read each block of keys or values while it is in the L1 cache.
inline constexpr int kVectorGroupQueries = 12;

// How packed weights are stored. Each is one of the block types in blocks.h. From u4 on, none has more bits
// in a level than q4.
enum class Format {
  f32,
  f16,
  bf16,
  q8,
  q4,
  q5,
  q4k,
  q5k,
  q6,
  q4_1,
  q5_1,
  u8,
  u4,
  q2k,
  q3k,
  iq4_nl,
  iq4_xs,
  mxfp4,
  iq1,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s
};
inline constexpr int kFormats = 24;

enum class KvType { f16, f32, q8, k16v8 };
inline constexpr int kKvTypes = 4;

constexpr bool is_quantised(KvType type) { return type == KvType::q8 || type == KvType::k16v8; }

// 32 activations of one token, quantised to 8 bits. They have their own scale even beside a K-quant's 256
// weights, which is more accurate than one scale for 256. Weights are stored unsigned, with a bias added, and
// the offsets cancel that bias in a dot product.
struct ActivationBlock {
  std::int8_t values[kBlockColumns];  // -127 to 127
  float scale;
  std::int32_t byte_offset;    // -128 * the sum of the values
  std::int32_t half_offset;    // -128 * the sum of the first 16 values
  std::int32_t nibble_offset;  // -8 * the sum of the values
  float total;                 // scale * the sum of the values
};

inline constexpr int kPrefetchWindow = 8 * 4096;

// How weights are fetched from memory ahead of their use. It changes no result.
struct Prefetching {
  int distance = 8192;  // In bytes.
  // Whether the pages of a window advance together. A prefetcher that follows each page by itself then keeps
  // more reads in flight. The distance must exceed the window.
  bool across_pages = false;
  bool into_l1 = false;  // Otherwise into the L2 cache.
};

// The arguments for multiplying one panel by some tokens' activations. Quantised formats read `blocks`, and
// float formats read `floats`.
struct PanelProduct {
  const std::byte* panel;
  int block_count;  // The number of columns, divided by kBlockColumns.
  int tokens;
  const ActivationBlock* blocks;  // [tokens, block_count]
  const float* floats;            // [tokens, block_count * kBlockColumns]
  float* out;                     // [tokens, kPanelRows]
  Prefetching prefetching = {};
};

inline constexpr int kAmxTokens = 16;

// One ActivationBlock for each of 16 tokens, in the layout that AMX loads.
struct alignas(64) ActivationTile {
  std::int8_t values[kAmxTokens][kBlockColumns];
  float scales[kAmxTokens];
  float totals[kAmxTokens], half_totals[2][kAmxTokens];
};

// The arguments for multiplying one panel by whole tiles of tokens with AMX. If `block_count` is odd, each
// row of `inputs` must end with an extra tile of zeros.
struct TileProduct {
  const std::byte* panel;
  int block_count;
  int tiles;
  const ActivationTile* inputs;  // [tiles, stride]
  std::size_t stride;
  float* out;  // [tiles * kAmxTokens, kPanelRows]
};

// The header of one attention head's vector, quantised to 8 or 16 bits. Its levels follow it in memory.
struct QuantisedVector {
  float scale;
  std::int32_t offset;  // With 8 bits: -128 * the sum of the levels.
};

// The size of a QuantisedVector and room for 16-bit levels, in units of sizeof(QuantisedVector).
constexpr int quantised_head_stride(int head_size) {
  return 1 + 2 * head_size / static_cast<int>(sizeof(QuantisedVector));
}

// One query with the state of its online softmax. It starts with max = -infinity, sum = 0 and a zeroed `out`.
struct Query {
  const void* values;  // head_size floats, already scaled; or a QuantisedVector for a quantised KV cache.
  float* out;          // [head_size]: the weighted sum of values, not yet divided by `sum`.
  int first, end;      // The query attends to the logical positions [first, end).
  float max, sum;
};

// One KV head's keys and values at positions [start, start + kSpanTokens), where start is a multiple of
// kSpanTokens.
//
// A tile holds its keys, then its values, and if those are quantised, the keys' scales and the values'
// scales.
//
//            keys                                           values                             scales
//   floats   [head_size, kTileTokens]                       [kTileTokens, head_size]
//   q8       [head_size / 4, kTileTokens, 4], 128 added     [kTileTokens / 4, head_size, 4]    float16
//   k16v8    [head_size / 2, kTileTokens, 2]                the same                           float32
struct Span {
  const std::byte* tiles[kSpanTiles];  // A tile that no query attends to may be left unset.
  int start;
  int head_size;  // A multiple of 16.
  // The next span's tiles, to prefetch.
  const std::byte* ahead[kSpanTiles] = {};
  int ahead_count = 0;
};

// The number of keys that one call of XAttention's estimate covers.
inline constexpr int kEstimateTokens = 64;

// The arguments of XAttention's estimate. For each group of `stride` queries and each group of `stride` keys,
// it gives the sum of the scores on their antidiagonal, or the maximum if `takes_maximum` is set.
struct Antidiagonals {
  // [groups, head_size, kTileTokens]: each lane holds the query that pairs with that lane's key.
  const float* patterns;
  const float* keys;  // [kEstimateTokens / kTileTokens, head_size, kTileTokens]
  float* out;         // [groups, out_stride]; kEstimateTokens / stride are written to each row.
  std::size_t out_stride;
  int groups, head_size;
  int stride;  // Must divide kTileTokens.
  bool takes_maximum;
};

inline constexpr int kStripRows = 16;  // The rows of an adapter's matrix that are stored together.
constexpr int kStripZero = 128;
inline constexpr int kStripColumns = 32;

// Some tokens' steps of one head of a Gated DeltaNet, or of Mamba-2, whose C, B and x serve as the query, the
// key and the value. Both sizes are multiples of kBlockColumns.
struct RecurrenceSteps {
  const float* from;  // The state, as [value_size / kStripColumns, key_size, kStripColumns].
  float* to;          // It may be `from`.
  int key_size, value_size;
  int tokens;
  const float* inputs;  // For each token its query, its key and its value.
  const float *decays, *strengths;
  float* out;  // [tokens, value_size]
};

struct AmxKernels {
  void (*multiply[kFormats])(const TileProduct& product);  // Indexed by Format; null for float formats.
  void (*attend_k16v8)(const Span& span, Query* queries, int count);
};

// One instruction set's kernels. A `count` of floats is a multiple of kBlockColumns, unless its comment says
// otherwise.
struct Kernels {
  void (*multiply[kFormats])(const PanelProduct& product);                // Indexed by Format.
  void (*attend[kKvTypes])(const Span& span, Query* queries, int count);  // Indexed by KvType.
  // Merges `part`, the result of attending to one span alone, into `query`.
  void (*merge)(const Query& part, int head_size, Query& query);
  // Converts a KV tile's keys to floats, as [head_size, kTileTokens].
  void (*unpack_keys[kKvTypes])(const std::byte* tile, int head_size, float* out);
  void (*antidiagonals)(const Antidiagonals& task, int first_group);
  // Sets each value to exp((value - maximum) * factor), and returns their sum. `count` is a multiple of 16.
  float (*exponentials)(float* values, int count, float factor);
  // Applies a Hadamard transform to one attention head's vector, to spread its outliers before quantising. It
  // is not normalised: it multiplies dot products by the largest power of two that divides `size`.
  void (*hadamard_transform)(float* head, int size);
  // Multiplies each of `blocks` blocks by kBlockColumns factors, which lie `factor_stride` apart, and then
  // applies that transform to it. `out` may be `in`.
  void (*rotate_blocks)(const float* in, const float* factors, int factor_stride, int blocks, float* out);
  void (*quantize_to_bytes)(const float* in, int size, QuantisedVector* out);
  void (*quantize_to_words)(const float* in, int size, QuantisedVector* out);
  void (*quantize)(const float* in, int count, ActivationBlock* out, int out_stride);
  // Quantises one block of weights to levels from -8 to 7, and returns their scale.
  float (*quantize_nibbles)(const float* in, std::int8_t* out);
  // Normalises `size` values. `count` is `size` padded to a multiple of 16, and the padding must be zero.
  void (*rms_norm)(const float* in, const float* weights, int count, int size, float epsilon, float* out);
  void (*layer_norm)(const float* in, const float* weights, const float* biases, int count, int size,
                     float epsilon, float* out);
  // Adds the products of `in` with [count, inputs, kStripRows] weights, times each strip's scale. The weights
  // are float32 in the first, and bytes less kStripZero in the second. `inputs` is a multiple of 4.
  void (*add_strips[2])(const float* in, int inputs, const void* strips, int count, const float* scales,
                        float* out);
  // Computes gate = activation(gate) * up, or activation(up). Indexed by model::Activation.
  void (*gate[6])(float* gate, const float* up, int count);
  void (*sigmoid_gate)(float* gate, const float* up, int count);  // The same, with a sigmoid.
  void (*soft_cap)(float* values, int count, float cap);          // Computes cap * tanh(value / cap).
  // A depthwise convolution. `in` is [taps, count], and `weights` has one more row, of biases.
  void (*convolve)(const float* in, const float* weights, int taps, int count, bool applies_silu, float* out);
  // Both compute decay = exp(rate * softplus(decay)). DeltaNet's strength is sigmoid(strength), and Mamba's
  // is that softplus.
  void (*delta_gates)(float* decays, float* strengths, int count, float rate);
  void (*mamba_gates)(float* decays, float* strengths, int count, float rate);
  void (*delta_rule)(const RecurrenceSteps& steps);
  void (*mamba_rule)(const RecurrenceSteps& steps);
  // Converts to float16, and clamps to its finite range. `count` is a multiple of 16.
  void (*to_half)(const float* in, int count, std::uint16_t* out);
  const AmxKernels* amx = nullptr;  // Null unless the processor has AMX.
};

// Each table is defined only for its architecture, and may be used only on a processor with its instructions.
// Every 64-bit ARM processor has a fused multiply-add. In software it would be a hundred times slower.
#ifdef __aarch64__
inline constexpr bool kPortableFuses = true;
#else
inline constexpr bool kPortableFuses = false;
#endif

extern const Kernels kPortableKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx2VnniKernels;
extern const Kernels kAvx512Kernels;
extern const Kernels kAvx512VnniKernels;
extern const Kernels kNeonKernels;
extern const Kernels kNeonI8mmKernels;
extern const AmxKernels kAmxKernels;

}  // namespace octavo::cpu
