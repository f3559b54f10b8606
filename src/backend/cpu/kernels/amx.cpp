// Intel's matrix unit works out a block's integer sums for 16 tokens at once. They are exact, and the vector
// unit scales and adds them in the usual order, so the bits are those of every other instruction set.

#include "backend/cpu/kernels/avx512_vnni.h"
#include "backend/cpu/kernels/matmul.h"
#include "backend/cpu/kernels/tile_unit.h"

namespace octavo::cpu {
namespace {

using S = Avx512Vnni;
using F = S::F;
using I = S::I;

// The unit's registers. Loading one is its slowest step, so the weights stay while all the tokens go by.
constexpr int kSums = 0;     // two, in turns
constexpr int kInputs = 2;   // by part
constexpr int kWeights = 4;  // by vector of rows, then by part

// A "part" is the columns of a run that share a scale. The loop takes a pair of parts and a tile of tokens at
// a time: while the matrix unit makes their four tiles of sums, the vector unit takes those made before.
template <class Block>
class MatrixProduct {
 public:
  explicit MatrixProduct(const TileProduct& product)
      : product_(product), pair_count_((product.block_count * Block::kScales + 1) / 2) {}

  [[gnu::flatten]] void run() {
    const int lines_each = kPairBytes / kCacheLine / product_.tiles + 1;
    std::memset(product_.out, 0, sizeof(float) * product_.tiles * kTileOutputs);
    shape_tiles(kShapes);
    unpack(0);
    Turn taken{};
    Turn made = first_turn(0);
    Turn next = after(made);
    load_tile<kInputs>(values(made.inputs, 0), kBlockColumns);
    for (int pair = 0; pair < pair_count_; ++pair) {
      load_weights(pairs_[pair % kKeptPairs]);
      if (pair + 1 < pair_count_) unpack(pair + 1);
      const std::byte* ahead = product_.panel + pair * kPairBytes + kStreamAhead;
      for (int tile = 0; tile < product_.tiles; ++tile) {
        for (int line = 0; line < lines_each; ++line, ahead += kCacheLine)
          __builtin_prefetch(ahead, 0, kIntoL2);
        const Turn later = after(next);
        if (taken.out != nullptr) {
          overlap<true, true>(taken, made, next, later);
        } else {
          overlap<true, false>(taken, made, next, later);
        }
        taken = made;
        made = next;
        next = later;
      }
    }
    overlap<false, true>(taken, made, next, next);
    release_tiles();
  }

 private:
  static constexpr int kSteps = 8 / Block::kScales;  // in a part
  static constexpr int kPairRuns = 2 / Block::kScales;
  static constexpr int kPairBytes = sizeof(Block) / Block::kRuns * kPairRuns;
  static constexpr int kTileOutputs = kMatrixTokens * kPanelRows;
  static constexpr int kKeptPairs = 4;  // three are in use: one is taken, one made and one unpacked

  static constexpr TileShapes kShapes{.row_bytes = {64, 64, 4 * kSteps, 4 * kSteps, 64, 64, 64, 64},
                                      .rows = {16, 16, 16, 16, kSteps, kSteps, kSteps, kSteps}};

  // By vector of rows, then by part.
  struct Pair {
    I levels[2][2][kSteps];  // signed
    F scales[2][2], minimums[2][2][2];
  };

  struct Turn {
    const ActivationTile* inputs;
    float* out;
    int pair;
  };

  OCTAVO_INLINE Turn first_turn(int pair) const {
    return {product_.inputs + pair * kPairRuns, product_.out, pair};
  }

  // The last pair follows itself.
  OCTAVO_INLINE Turn after(const Turn& turn) const {
    if (turn.out + kTileOutputs == product_.out + product_.tiles * kTileOutputs)
      return first_turn(lesser(turn.pair + 1, pair_count_ - 1));
    return {turn.inputs + product_.stride, turn.out + kTileOutputs, turn.pair};
  }

  OCTAVO_INLINE static const std::int8_t* values(const ActivationTile* inputs, int part) {
    return inputs[part / Block::kScales].values[0] + part % Block::kScales * 4 * kSteps;
  }

  OCTAVO_INLINE void unpack(int index) {
    Pair& pair = pairs_[index % kKeptPairs];
    OCTAVO_UNROLL for (int part = 0; part < 2; ++part) {
      // After an odd number of blocks, the last one's weights go again, and meet a tile of zeros.
      const unsigned place = lesser(index * kPairRuns + part / Block::kScales, product_.block_count - 1);
      const RunReader<S, Block> run{reinterpret_cast<const Block*>(product_.panel)[place / Block::kRuns],
                                    static_cast<int>(place % Block::kRuns)};
      const int half = part % Block::kScales;
      OCTAVO_UNROLL for (int v = 0; v < 2; ++v) {
        OCTAVO_UNROLL for (int step = 0; step < kSteps; ++step) {
          pair.levels[v][part][step] = (I)_mm512_sub_epi8((__m512i)run.levels(half * kSteps + step, 16 * v),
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

  // Adds both parts to one vector of rows, for half of the tile's tokens.
  OCTAVO_INLINE void take(const Turn& turn, int v, int first_token) const {
    const Pair& pair = pairs_[turn.pair & (kKeptPairs - 1)];
    const F scales[2] = {pair.scales[v][0], pair.scales[v][1]};
    F minimums[2][2];
    OCTAVO_UNROLL for (int i = 0; i < 2 * Block::kMinimums; ++i) minimums[i % 2][i / 2] =
        pair.minimums[v][i % 2][i / 2];
    OCTAVO_UNROLL for (int t = first_token; t < first_token + kMatrixTokens / 2; ++t) {
      float* out = turn.out + t * kPanelRows + 16 * v;
      F total = load<F>(out);
      OCTAVO_UNROLL for (int part = 0; part < 2; ++part) {
        const ActivationTile& in = turn.inputs[part / Block::kScales];
        total = S::fma(__builtin_convertvector(sums_[v][part][t], F), scales[part] * in.scales[t], total);
        OCTAVO_UNROLL for (int m = 0; m < Block::kMinimums; ++m) {
          const float* totals = Block::kMinimums == 1 ? in.totals : in.half_totals[m];
          total = S::fma(minimums[part][m], splat<F>(totals[t]), total);
        }
      }
      store(total, out);
    }
  }

  // A quarter of the lines that a turn reads.
  OCTAVO_INLINE static void fetch(const ActivationTile* inputs, int quarter) {
    constexpr int kLines = 9 + (Block::kMinimums > 0 ? 1 : 0);
    OCTAVO_UNROLL for (int i = quarter; i < kPairRuns * kLines; i += 4)
        __builtin_prefetch(reinterpret_cast<const char*>(inputs + i / kLines) + i % kLines * kCacheLine);
  }

  // Each tile of sums is stored one multiplication later, when it is ready, and after its old one was taken.
  template <bool kMakes, bool kTakes>
  OCTAVO_INLINE void overlap(const Turn& taken, const Turn& made, const Turn& next, const Turn& later) {
    const auto quarter = [&]<int kIndex>() {
      constexpr int kPart = kIndex % 2;
      constexpr int kBefore = (kIndex + 3) % 4;
      if (kMakes) multiply_bytes<kSums + kPart, kInputs + kPart, kWeights + kIndex>();
      if (kMakes && kIndex == 0) load_tile<kInputs + 1>(values(made.inputs, 1), kBlockColumns);
      if (kMakes && kIndex == 3) load_tile<kInputs>(values(next.inputs, 0), kBlockColumns);
      fetch(later.inputs, kIndex);
      if (kTakes) take(taken, kIndex / 2, kPart * kMatrixTokens / 2);
      store_tile<kSums + kBefore % 2>(sums_[kBefore / 2][kBefore % 2]);
    };
    quarter.template operator()<0>();
    quarter.template operator()<1>();
    quarter.template operator()<2>();
    quarter.template operator()<3>();
  }

  const TileProduct product_;
  const int pair_count_;
  Pair pairs_[kKeptPairs];
  I sums_[2][2][kMatrixTokens];  // by vector of rows, then by part
};

template <class Block>
void multiply_tiles(const TileProduct& product) {
  MatrixProduct<Block>(product).run();
}

}  // namespace

const MatrixKernels kAmxKernels = {{nullptr, nullptr, nullptr, multiply_tiles<PlainBlock<8>>,
                                    multiply_tiles<PlainBlock<4>>, multiply_tiles<PlainBlock<5>>,
                                    multiply_tiles<MinimumBlock<4>>, multiply_tiles<MinimumBlock<5>>,
                                    multiply_tiles<Q6Block>, multiply_tiles<WideBlock>}};

}  // namespace octavo::cpu
