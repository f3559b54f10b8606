// Quantised matrix products with Intel's AMX. The matrix unit computes a block's integer sums for 16 tokens
// at once. The sums are exact, and the vector unit scales and adds them in the same order as matmul.h does,
// so the result has the same bits as on every other instruction set.
//
// The vector unit is the bottleneck: with a scale for every 32 weights, each sum goes through memory to be
// scaled. One scale for 256 inputs would be faster, but less accurate.

#include "backend/cpu/kernels/amx_attention.h"
#include "backend/cpu/kernels/avx512_vnni.h"
#include "backend/cpu/kernels/matmul.h"
#include "backend/cpu/kernels/tile_unit.h"

namespace octavo::cpu {
namespace {

using S = Avx512Vnni;
using F = S::F;
using I = S::I;

// Numbers of AMX tile registers. Loading a tile is the unit's slowest operation, so the weights stay in their
// registers for all the tokens.
constexpr int kSums = 0;     // Two registers, used alternately.
constexpr int kInputs = 2;   // Two registers, indexed by part.
constexpr int kWeights = 4;  // Four registers, indexed by [vector of rows][part].

constexpr int kStreamAhead = 8192;  // The prefetch distance, in bytes.

// A "part" is the columns of a run that share a scale. One work item is a pair of parts times a tile of 16
// tokens, and gives four tiles of sums. The loop is a software pipeline: while the matrix unit multiplies one
// item, the vector unit scales the sums of the item before it.
template <class Block>
class MatrixProduct {
 public:
  explicit MatrixProduct(const TileProduct& product)
      : product_(product), pair_count_((product.block_count * Block::kScales + 1) / 2) {}

  [[gnu::flatten]] void run() {
    const int lines_per_tile = kPairBytes / kCacheLine / product_.tiles + 1;
    std::memset(product_.out, 0, sizeof(float) * product_.tiles * kTileOutputs);
    shape_tiles(kShapes);
    unpack(0);
    WorkItem to_scale{};
    WorkItem to_multiply = first_item(0);
    WorkItem next = after(to_multiply);
    load_tile<kInputs>(input_values(to_multiply.inputs, 0), kBlockColumns);
    for (int pair = 0; pair < pair_count_; ++pair) {
      load_weights(pairs_[pair % kKeptPairs]);
      if (pair + 1 < pair_count_) unpack(pair + 1);
      const std::byte* ahead = product_.panel + pair * kPairBytes + kStreamAhead;
      for (int tile = 0; tile < product_.tiles; ++tile) {
        for (int line = 0; line < lines_per_tile; ++line, ahead += kCacheLine)
          __builtin_prefetch(ahead, 0, kIntoL2);
        const WorkItem to_prefetch = after(next);
        if (to_scale.out != nullptr) {
          pipeline_stage</*kMultiply=*/true, /*kScale=*/true>(to_scale, to_multiply, next, to_prefetch);
        } else {
          pipeline_stage</*kMultiply=*/true, /*kScale=*/false>(to_scale, to_multiply, next, to_prefetch);
        }
        to_scale = to_multiply;
        to_multiply = next;
        next = to_prefetch;
      }
    }
    pipeline_stage</*kMultiply=*/false, /*kScale=*/true>(to_scale, to_multiply, next, next);
    release_tiles();
  }

 private:
  static constexpr int kQuads = 8 / Block::kScales;  // Quads of columns in one part.
  static constexpr int kPairRuns = 2 / Block::kScales;
  static constexpr int kPairBytes = sizeof(Block) / Block::kRuns * kPairRuns;
  static constexpr int kTileOutputs = kAmxTokens * kPanelRows;
  // The size of the ring of unpacked pairs. Three are in use: one being scaled, one being multiplied and one
  // being unpacked.
  static constexpr int kKeptPairs = 4;

  static constexpr TileShapes kShapes{.row_bytes = {64, 64, 4 * kQuads, 4 * kQuads, 64, 64, 64, 64},
                                      .rows = {16, 16, 16, 16, kQuads, kQuads, kQuads, kQuads}};

  // The unpacked weights of two parts. Each array is indexed by [vector of rows][part].
  struct Pair {
    I levels[2][2][kQuads];  // Signed: the block's bias is removed.
    F scales[2][2], minimums[2][2][2];
  };

  struct WorkItem {
    const ActivationTile* inputs;
    float* out;
    int pair;
  };

  OCTAVO_INLINE WorkItem first_item(int pair) const {
    return {product_.inputs + pair * kPairRuns, product_.out, pair};
  }

  // The work item after `item`. Past the end it repeats the last pair, so that the pipeline's look-ahead
  // reads valid memory.
  OCTAVO_INLINE WorkItem after(const WorkItem& item) const {
    if (item.out + kTileOutputs == product_.out + product_.tiles * kTileOutputs)
      return first_item(lesser(item.pair + 1, pair_count_ - 1));
    return {item.inputs + product_.stride, item.out + kTileOutputs, item.pair};
  }

  OCTAVO_INLINE static const std::int8_t* input_values(const ActivationTile* inputs, int part) {
    return inputs[part / Block::kScales].values[0] + part % Block::kScales * 4 * kQuads;
  }

  OCTAVO_INLINE void unpack(int index) {
    Pair& pair = pairs_[index % kKeptPairs];
    OCTAVO_UNROLL for (int part = 0; part < 2; ++part) {
      // If the block count is odd, the last block's weights are repeated, and multiply a tile of zeros.
      const unsigned run_index = lesser(index * kPairRuns + part / Block::kScales, product_.block_count - 1);
      const RunReader<S, Block> run{reinterpret_cast<const Block*>(product_.panel)[run_index / Block::kRuns],
                                    static_cast<int>(run_index % Block::kRuns)};
      const int half = part % Block::kScales;
      OCTAVO_UNROLL for (int v = 0; v < 2; ++v) {
        S::U levels[8];
        read_levels(run, 16 * v, levels);
        OCTAVO_UNROLL for (int quad = 0; quad < kQuads; ++quad) {
          pair.levels[v][part][quad] = (I)_mm512_sub_epi8((__m512i)levels[half * kQuads + quad],
                                                          _mm512_set1_epi8(static_cast<char>(Block::kBias)));
        }
        pair.scales[v][part] = run.scale(half, 16 * v);
        if constexpr (Block::kMinimums > 0) {
          OCTAVO_UNROLL for (int m = 0; m < Block::kMinimums; ++m) pair.minimums[v][part][m] =
              run.minimum(m, 16 * v);
        }
      }
    }
  }

  OCTAVO_INLINE static void load_weights(const Pair& pair) {
    load_tile<kWeights>(pair.levels[0][0], sizeof(I));
    load_tile<kWeights + 1>(pair.levels[0][1], sizeof(I));
    load_tile<kWeights + 2>(pair.levels[1][0], sizeof(I));
    load_tile<kWeights + 3>(pair.levels[1][1], sizeof(I));
  }

  // Scales both parts' sums and adds them to the outputs of row vector `v`, for half of the tile's tokens.
  OCTAVO_INLINE void scale_and_add(const WorkItem& item, int v, int first_token) const {
    const Pair& pair = pairs_[item.pair & (kKeptPairs - 1)];
    const F scales[2] = {pair.scales[v][0], pair.scales[v][1]};
    F minimums[2][2];
    OCTAVO_UNROLL for (int i = 0; i < 2 * Block::kMinimums; ++i) minimums[i % 2][i / 2] =
        pair.minimums[v][i % 2][i / 2];
    OCTAVO_UNROLL for (int t = first_token; t < first_token + kAmxTokens / 2; ++t) {
      float* out = item.out + t * kPanelRows + 16 * v;
      F total = load<F>(out);
      OCTAVO_UNROLL for (int part = 0; part < 2; ++part) {
        const ActivationTile& in = item.inputs[part / Block::kScales];
        total = S::fma(__builtin_convertvector(sums_[v][part][t], F), scales[part] * in.scales[t], total);
        if (part + 1 < Block::kScales) continue;  // A run's minimums follow its last part.
        OCTAVO_UNROLL for (int m = 0; m < Block::kMinimums; ++m) {
          const float* totals = Block::kMinimums == 1 ? in.totals : in.half_totals[m];
          total = S::fma(minimums[part][m], splat<F>(totals[t]), total);
        }
      }
      store(total, out);
    }
  }

  // Prefetches a quarter of the cache lines that one work item reads.
  OCTAVO_INLINE static void prefetch_inputs(const ActivationTile* inputs, int quarter) {
    constexpr int kValueAndScaleLines = 9;
    constexpr int kLines = kValueAndScaleLines + (Block::kMinimums > 0 ? 1 : 0);
    OCTAVO_UNROLL for (int i = quarter; i < kPairRuns * kLines; i += 4)
        __builtin_prefetch(reinterpret_cast<const char*>(inputs + i / kLines) + i % kLines * kCacheLine);
  }

  // Multiplies one work item, interleaved with scaling the one before. Each tile of sums is stored one
  // multiplication late: by then it is ready, and the sums that it overwrites have been scaled.
  template <bool kMultiply, bool kScale>
  OCTAVO_INLINE void pipeline_stage(const WorkItem& to_scale, const WorkItem& to_multiply,
                                    const WorkItem& next, const WorkItem& to_prefetch) {
    const auto quarter = [&]<int kIndex>() {
      constexpr int kPart = kIndex % 2;
      constexpr int kPrevious = (kIndex + 3) % 4;
      if (kMultiply) clear_tile<kSums + kPart>();
      if (kMultiply) add_tile_product<kSums + kPart, kInputs + kPart, kWeights + kIndex>();
      if (kMultiply && kIndex == 0)
        load_tile<kInputs + 1>(input_values(to_multiply.inputs, 1), kBlockColumns);
      if (kMultiply && kIndex == 3) load_tile<kInputs>(input_values(next.inputs, 0), kBlockColumns);
      prefetch_inputs(to_prefetch.inputs, kIndex);
      if (kScale) scale_and_add(to_scale, kIndex / 2, kPart * kAmxTokens / 2);
      store_tile<kSums + kPrevious % 2>(sums_[kPrevious / 2][kPrevious % 2]);
    };
    quarter.template operator()<0>();
    quarter.template operator()<1>();
    quarter.template operator()<2>();
    quarter.template operator()<3>();
  }

  const TileProduct product_;
  const int pair_count_;
  Pair pairs_[kKeptPairs];
  I sums_[2][2][kAmxTokens];  // Indexed by [vector of rows][part][token].
};

template <class Block>
void multiply_tiles(const TileProduct& product) {
  MatrixProduct<Block>(product).run();
}

template <class... Blocks>
constexpr AmxKernels amx_table(BlockList<Blocks...> /*quantised*/) {
  return {{nullptr, nullptr, nullptr, multiply_tiles<Blocks>...}, attend_with_amx};
}

}  // namespace

const AmxKernels kAmxKernels = amx_table(QuantisedBlocks());

}  // namespace octavo::cpu
