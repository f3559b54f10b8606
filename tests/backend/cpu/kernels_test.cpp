// Each kernel on each instruction set, against plain scalar code in double precision.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/cpu/activation_tile.h"
#include "backend/cpu/instruction_set.h"
#include "backend/cpu/packed_matrix.h"
#include "support/random_model.h"

namespace octavo::cpu {
namespace {

using formats::ElementType;
using testing::random_floats;

std::vector<InstructionSet> sets_to_test() {
#ifdef OCTAVO_EMULATED_INTRINSICS
  static const Kernels kWithAmx = with_amx(kAvx512VnniKernels, kAmxKernels);
  return {{"avx512-vnni", &kAvx512VnniKernels},
          {"amx", &kWithAmx},
          {"avx512", &kAvx512Kernels},
          {"avx2-vnni", &kAvx2VnniKernels},
          {"avx2", &kAvx2Kernels}};
#else
  return available_instruction_sets();
#endif
}

class KernelTest : public ::testing::TestWithParam<InstructionSet> {
 protected:
  // `tokens` rows of `inputs` times the first panel.
  static std::vector<float> multiply(const Kernels& with, const PackedMatrix& matrix, const float* inputs,
                                     int tokens) {
    std::vector<ActivationBlock> blocks(tokens * matrix.block_count());
    with.quantize(inputs, tokens * matrix.block_count() * kBlockColumns, blocks.data(), 1);
    if (with.amx != nullptr && is_quantised(matrix.format()))
      return multiply_tiles(*with.amx, matrix, blocks, tokens);
    std::vector<float> out(tokens * kPanelRows);
    with.multiply[static_cast<int>(matrix.format())](
        {matrix.panel(0), matrix.block_count(), tokens, blocks.data(), inputs, out.data()});
    return out;
  }

  static std::vector<float> multiply_tiles(const AmxKernels& with, const PackedMatrix& matrix,
                                           const std::vector<ActivationBlock>& blocks, int tokens) {
    const int count = matrix.block_count();
    const int tiles = (tokens + kAmxTokens - 1) / kAmxTokens;
    const std::size_t stride = count + count % 2;
    std::vector<ActivationTile> inputs(tiles * stride);
    for (int t = 0; t < tokens; ++t) {
      for (int b = 0; b < count; ++b)
        put_in_tile(blocks[t * count + b], t % kAmxTokens, inputs[t / kAmxTokens * stride + b]);
    }
    std::vector<float> out(tiles * kAmxTokens * kPanelRows, NAN);
    with.multiply[static_cast<int>(matrix.format())](
        {matrix.panel(0), count, tiles, inputs.data(), stride, out.data()});
    out.resize(tokens * kPanelRows);
    return out;
  }

  PackedMatrix pack(const model::Matrix& source, Format format) {
    memory.assign(PackedMatrix::bytes_for(source, format), std::byte{});
    PackedMatrix matrix(source, format, memory.data());
    matrix.pack_panel(source, 0, kernels);
    return matrix;
  }

  const Kernels& kernels = *GetParam().kernels;
  // All but the portable kernels have the same bits.
  const Kernels& twin = GetParam().name == "portable" ? kernels : *sets_to_test().front().kernels;
  std::mt19937 random{7};
  std::vector<std::byte> memory;
};

std::vector<float> rounded_to_8_bits(std::vector<float> values) {
  for (std::size_t first = 0; first < values.size(); first += 32) {
    float largest = 0;
    for (int i = 0; i < 32; ++i) largest = std::max(largest, std::abs(values[first + i]));
    for (int i = 0; i < 32 && largest > 0; ++i) {
      values[first + i] = std::nearbyint(values[first + i] * (127 / largest)) * (largest / 127);
    }
  }
  return values;
}

TEST_P(KernelTest, MultipliesEveryStoredTypeInEveryTileShape) {
  constexpr int kTokens = 35;
  for (int number = 0; number < formats::kElementTypes; ++number) {
    const auto type = static_cast<ElementType>(number);
    const int columns = formats::block_elements(type) == 256 ? 768 : 32 * (17 + number % 4);
    SCOPED_TRACE(formats::type_name(type));
    const std::vector<std::byte> bytes = testing::random_weights(random, type, kPanelRows * columns);
    std::vector<float> weights(kPanelRows * columns), row(columns);
    formats::to_floats(type, bytes.data(), weights);
    const PackedMatrix matrix = pack({type, kPanelRows, columns, bytes}, stored_format(type));
    EXPECT_LE(memory.size(), bytes.size() * (type < ElementType::iq1_s ? 100 : 122) / 100);
    std::vector<float> inputs = random_floats(random, kTokens * columns);
    inputs[5] = 300;
    std::fill_n(&inputs[columns], 32, 0.0F);
    const std::vector<float> seen = is_quantised(matrix.format()) ? rounded_to_8_bits(inputs) : inputs;

    const std::vector<float> all = multiply(kernels, matrix, inputs.data(), kTokens);
    for (int r = 0; r < kPanelRows; ++r) {
      matrix.read_row(r, row.data());
      ASSERT_TRUE(std::equal(row.begin(), row.end(), &weights[r * columns]));
      for (int t = 0; t < kTokens; ++t) {
        double sum = 0;
        for (int c = 0; c < columns; ++c) sum += double{row[c]} * seen[t * columns + c];
        ASSERT_NEAR(all[t * kPanelRows + r], sum, 2e-5 * (3 + std::abs(sum)));
      }
    }
    EXPECT_EQ(all, multiply(twin, matrix, inputs.data(), kTokens));
    for (int tokens = 1; tokens < kTokens; tokens += tokens < 17 ? 1 : 15) {
      EXPECT_EQ(multiply(kernels, matrix, inputs.data(), tokens),
                std::vector(all.begin(), all.begin() + tokens * kPanelRows));
    }
  }
}

TEST_P(KernelTest, TheLargestProductsDoNotSaturate) {
  struct Case {
    ElementType type;
    int byte, weight;
  };
  for (const Case& each : {Case{ElementType::q8_0, 0x80, -128}, Case{ElementType::q8_0, 0x7f, 127},
                           Case{ElementType::q4_0, 0xff, 7}, Case{ElementType::q4_0, 0, -8},
                           Case{ElementType::q5_0, 0xff, 15}, Case{ElementType::q5_0, 0, -16}}) {
    std::vector bytes(formats::byte_size(each.type, 32), static_cast<std::byte>(each.byte));
    bytes[0] = std::byte{0};
    bytes[1] = std::byte{0x3c};  // a scale of 1
    const PackedMatrix matrix = pack({each.type, 1, 32, bytes}, stored_format(each.type));
    for (const float input : {127.0F, -127.0F}) {
      EXPECT_EQ(multiply(kernels, matrix, std::vector(32, input).data(), 1)[0], 32 * input * each.weight);
    }
  }
}

TEST_P(KernelTest, QuantisesWeightsCloselyAndPadsWithZeros) {
  constexpr int kColumns = 300;
  const std::vector<float> weights = random_floats(random, 3 * kColumns, 0.05F);
  const model::Matrix source{ElementType::f32, 3, kColumns, std::as_bytes(std::span(weights))};
  for (const auto& [format, relative_error] : {std::pair(Format::q8, 0.007), std::pair(Format::q4, 0.09)}) {
    const PackedMatrix matrix = pack(source, format);
    std::vector<float> row(padded(kColumns));
    double squared_error = 0;
    for (int r = 0; r < kPanelRows; ++r) {
      matrix.read_row(r, row.data());
      for (int c = 0; c < padded(kColumns); ++c) {
        if (r < 3 && c < kColumns) {
          squared_error += std::pow(row[c] - weights[r * kColumns + c], 2);
        } else {
          ASSERT_EQ(row[c], 0);
        }
      }
    }
    EXPECT_LT(std::sqrt(squared_error / (3 * kColumns)) / 0.05, relative_error);
  }
}

TEST_P(KernelTest, NormsAndGates) {
  std::vector<float> in = random_floats(random, 96, 4);
  std::fill(in.begin() + 90, in.end(), 0.0F);
  const std::vector<float> other = random_floats(random, 96);
  std::vector<float> out(96), twins(96);
  kernels.rms_norm(in.data(), other.data(), 96, 90, 0.5F, out.data());
  twin.rms_norm(in.data(), other.data(), 96, 90, 0.5F, twins.data());
  EXPECT_EQ(out, twins);
  double squares = 0;
  for (const double value : in) squares += value * value;
  for (int i = 0; i < 96; ++i) EXPECT_NEAR(out[i], in[i] * other[i] / std::sqrt(squares / 90 + 0.5), 2e-6);

  in[0] = -200;
  in[1] = 200;
  for (const bool is_gelu : {false, true}) {
    out = in;
    kernels.gate[is_gelu ? 1 : 0](out.data(), other.data(), 96);
    for (int i = 0; i < 96; ++i) {
      const double x = in[i];
      const double share = is_gelu ? (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2
                                   : 1 / (1 + std::exp(-x));
      const double expected = x * share * other[i];
      EXPECT_NEAR(out[i], expected, 6e-7 * std::abs(expected) + (is_gelu ? 1e-7 : 1e-30));
    }
  }
}

TEST_P(KernelTest, ClampedAndSquaredActivationsAndTheCap) {
  const std::vector<float> in = random_floats(random, 64, 6), up = random_floats(random, 64, 6);
  const auto gated = [&](const Kernels& with, model::Activation activation) {
    std::vector<float> out = in;
    with.gate[static_cast<int>(activation)](out.data(), up.data(), 64);
    return out;
  };
  const std::vector<float> clamped = gated(kernels, model::Activation::clamped_silu);
  const std::vector<float> squared = gated(kernels, model::Activation::squared_relu);
  EXPECT_EQ(clamped, gated(twin, model::Activation::clamped_silu));
  std::vector<float> capped = in;
  capped[0] = INFINITY;
  kernels.soft_cap(capped.data(), 64, 5);
  EXPECT_TRUE(std::isnan(capped[0]));
  for (int i = 1; i < 64; ++i) {
    const double x = std::min(in[i], 7.0F);
    EXPECT_NEAR(clamped[i], x / (1 + std::exp(-1.702 * x)) * (std::clamp(up[i], -7.0F, 7.0F) + 1), 3e-5);
    EXPECT_EQ(squared[i], up[i] > 0 ? up[i] * up[i] : 0);
    EXPECT_NEAR(capped[i], 5 * std::tanh(in[i] / 5.0), 3e-6);
  }
}

TEST_P(KernelTest, ConvolvesAndRecursTokenByToken) {
  constexpr int kKeys = 32, kValues = 64, kWidth = 2 * kKeys + kValues, kTokens = 32, kTaps = 3;
  const std::vector<float> raw = random_floats(random, (kTokens + kTaps) * kWidth, 0.5F);
  const std::vector<float> taps = random_floats(random, (kTaps + 1) * kWidth, 0.3F),
                           gates = random_floats(random, 2 * kTokens, 3);
  for (const bool is_delta : {true, false}) {
    const auto run = [&](const Kernels& with) {
      std::vector<float> inputs(kTokens * kWidth), own = gates, state(kKeys * kValues),
                                                   out(kTokens * kValues);
      for (int t = 0; t < kTokens; ++t)
        with.convolve(&raw[t * kWidth], taps.data(), kTaps, kWidth, is_delta, &inputs[t * kWidth]);
      (is_delta ? with.delta_gates : with.mamba_gates)(own.data(), &own[kTokens], kTokens, -0.3F);
      (is_delta ? with.delta_rule : with.mamba_rule)({state.data(), state.data(), kKeys, kValues, kTokens,
                                                      inputs.data(), own.data(), &own[kTokens], out.data()});
      return out;
    };
    const std::vector<float> out = run(kernels);
    EXPECT_EQ(out, run(twin));

    std::vector<double> state(kKeys * kValues), input(kWidth);
    for (int t = 0; t < kTokens; ++t) {
      for (int i = 0; i < kWidth; ++i) {
        input[i] = taps[kTaps * kWidth + i];
        for (int tap = 0; tap < kTaps; ++tap)
          input[i] += double{raw[(t + tap) * kWidth + i]} * taps[tap * kWidth + i];
        if (is_delta) input[i] /= 1 + std::exp(-input[i]);
      }
      const double step = std::log1p(std::exp(double{gates[t]}));
      const double strength = is_delta ? 1 / (1 + std::exp(-double{gates[kTokens + t]})) : step;
      for (double& element : state) element *= std::exp(-0.3 * step);
      for (int v = 0; v < kValues; ++v) {
        const std::span column(&state[v * kKeys], kKeys);
        const double recalled =
            is_delta ? std::inner_product(column.begin(), column.end(), &input[kKeys], 0.0) : 0;
        for (int k = 0; k < kKeys; ++k)
          column[k] += input[kKeys + k] * strength * (input[2 * kKeys + v] - recalled);
        ASSERT_NEAR(out[t * kValues + v], std::inner_product(column.begin(), column.end(), input.data(), 0.0),
                    2e-5);
      }
    }
  }
}

TEST_P(KernelTest, RoundsToHalvesAndSaturates) {
  std::vector<float> in = random_floats(random, 64);
  for (int i = 0; i < 64; ++i) in[i] = std::ldexp(in[i], i - 36);
  std::vector<std::uint16_t> out(64);
  kernels.to_half(in.data(), 64, out.data());
  for (int i = 0; i < 64; ++i) {
    const float expected = std::clamp(in[i], -65504.0F, 65504.0F);
    EXPECT_NEAR(base::half_to_float(out[i]), expected, std::max(std::abs(expected) * 0x1p-11F, 0x1p-25F));
  }
}

// Two spans of one head, in both cache types.
class RandomHead {
 public:
  RandomHead(std::mt19937& random, int size)
      : size_(size), floats_(random_floats(random, 4 * kSpanTokens * size)) {
    for (float& value : floats_) {
      halves_.push_back(base::float_to_half(value));
      value = base::half_to_float(halves_.back());
    }
  }

  std::vector<float> attend(const Kernels& kernels, KvType type, std::vector<Query> queries) const {
    std::vector<float> out(queries.size() * size_);
    for (std::size_t q = 0; q < queries.size(); ++q) queries[q].out = &out[q * size_];
    for (const int start : {0, kSpanTokens}) {
      Span span{{}, start, size_};
      for (int tile = 0; tile < kSpanTiles; ++tile) {
        const int at = 2 * (start + tile * kTileTokens) * size_;
        span.tiles[tile] = type == KvType::f16 ? reinterpret_cast<const std::byte*>(&halves_[at])
                                               : reinterpret_cast<const std::byte*>(&floats_[at]);
      }
      kernels.attend[static_cast<int>(type)](span, queries.data(), static_cast<int>(queries.size()));
    }
    for (std::size_t i = 0; i < out.size(); ++i) out[i] /= queries[i / size_].sum;
    return out;
  }

  std::vector<double> expected(const Query& query) const {
    std::vector<double> out(size_);
    double total = 0;
    for (int position = query.first; position < query.end; ++position) {
      const float* tile = &floats_[position / 16 * 32 * size_];
      double score = 0;
      for (int d = 0; d < size_; ++d)
        score += double{static_cast<const float*>(query.values)[d]} * tile[d * 16 + position % 16];
      total += std::exp(score);
      for (int d = 0; d < size_; ++d) out[d] += std::exp(score) * tile[(16 + position % 16) * size_ + d];
    }
    for (double& value : out) value /= total;
    return out;
  }

 private:
  int size_;
  std::vector<float> floats_;
  std::vector<std::uint16_t> halves_;
};

TEST_P(KernelTest, AttendsWithTheSameBitsInAnyCompany) {
  for (const int size : {16, 64, 80}) {
    const RandomHead head(random, size);
    const std::vector<float> values = random_floats(random, 9 * size, 0.3F);
    std::vector<Query> queries;
    for (const auto& [first, end] : std::vector<std::pair<int, int>>{
             {0, 1}, {0, 256}, {0, 257}, {0, 512}, {250, 260}, {300, 301}, {17, 31}, {255, 500}, {3, 77}}) {
      queries.push_back({&values[queries.size() * size], nullptr, first, end, -INFINITY, 0});
    }
    const std::vector<float> all = head.attend(kernels, KvType::f16, queries);
    EXPECT_EQ(all, head.attend(twin, KvType::f32, queries));
    for (int q = 0; q < 9; ++q) {
      const std::vector<double> expected = head.expected(queries[q]);
      for (int d = 0; d < size; ++d) ASSERT_NEAR(all[q * size + d], expected[d], 1e-5);
      EXPECT_EQ(head.attend(kernels, KvType::f16, {queries.begin() + q, queries.end()}),
                std::vector(all.begin() + q * size, all.end()));
    }
  }
}

TEST_P(KernelTest, SpreadsOutliersWithoutChangingDotProducts) {
  for (const int size : {16, 64, 80}) {
    std::vector<float> a = random_floats(random, size), b = random_floats(random, size);
    a[5] = 100;
    const double product = std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
    std::vector<float> twins = a;
    for (std::vector<float>* head : {&a, &b}) kernels.hadamard_transform(head->data(), size);
    twin.hadamard_transform(twins.data(), size);
    EXPECT_EQ(a, twins);
    EXPECT_NEAR(std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / (size & -size), product, 1e-3);
    EXPECT_GT(std::abs(a[0]), 70);
  }
}

// One span of random levels and scales, in the layout of q8 or of k16v8.
class QuantisedHead {
 public:
  QuantisedHead(std::mt19937& random, KvType type, int size)
      : key_bytes_(type == KvType::q8 ? 1 : 2), size_(size), span_{{}, 0, size} {
    for (int tile = 0; tile < kSpanTiles; ++tile) {
      std::vector<std::byte>& bytes = tiles_.emplace_back(16 * ((key_bytes_ + 1) * size + 4 * key_bytes_));
      span_.tiles[tile] = bytes.data();
      for (int t = 0; t < 16; ++t) fill_slot(random, t, bytes.data());
    }
  }

  const Span& span() const { return span_; }
  double key(int t, int d) const { return keys_[t * size_ + d]; }

  std::vector<double> expected(const std::vector<double>& query, int first, int end) const {
    std::vector<double> out(size_);
    double total = 0;
    for (int t = first; t < end; ++t) {
      const double weight = std::exp(std::inner_product(query.begin(), query.end(), &keys_[t * size_], 0.0));
      total += weight;
      for (int d = 0; d < size_; ++d) out[d] += weight * values_[t * size_ + d];
    }
    for (double& value : out) value /= total;
    return out;
  }

 private:
  void fill_slot(std::mt19937& random, int t, std::byte* tile) {
    std::byte* const values = tile + 16 * key_bytes_ * size_;
    std::array<float, 2> scales{};
    for (const int i : {0, 1}) {
      scales[i] = static_cast<float>(1 + random() % 9) / (i == 0 && key_bytes_ == 2 ? 8192 : 512);
      const std::uint16_t half = base::float_to_half(scales[i]);
      std::memcpy(values + 16 * size_ + (16 * i + t) * 2 * key_bytes_,
                  key_bytes_ == 1 ? static_cast<const void*>(&half) : &scales[i], 2 * key_bytes_);
    }
    const auto level_up_to = [&](int limit) { return static_cast<int>(random() % (2 * limit + 1)) - limit; };
    for (int d = 0, in_lane = 4 / key_bytes_; d < size_; ++d) {
      const int key = level_up_to(key_bytes_ == 1 ? 127 : 2000), value = level_up_to(127);
      const int stored = key_bytes_ == 1 ? key + 128 : key;
      std::memcpy(tile + d / in_lane * 64 + t * 4 + d % in_lane * key_bytes_, &stored, key_bytes_);
      values[t / 4 * 4 * size_ + 4 * d + t % 4] = static_cast<std::byte>(value);
      keys_.push_back(key * double{scales[0]});
      values_.push_back(value * double{scales[1]});
    }
  }

  int key_bytes_, size_;
  Span span_;
  std::vector<std::vector<std::byte>> tiles_;
  std::vector<double> keys_, values_;  // [token, size]
};

TEST_P(KernelTest, AttendsToIntegersWithTheSameBitsInAnyCompanyAndUnpacksTheirKeys) {
  constexpr int kQueries = 15;
  for (const auto& [type, size] :
       {std::pair(KvType::q8, 16), std::pair(KvType::q8, 64), std::pair(KvType::q8, 80),
        std::pair(KvType::k16v8, 16), std::pair(KvType::k16v8, 80), std::pair(KvType::k16v8, 128)}) {
    const QuantisedHead head(random, type, size);
    std::vector<float> unpacked(16 * size);
    kernels.unpack_keys[static_cast<int>(type)](head.span().tiles[1], size, unpacked.data());
    for (int i = 0; i < 16 * size; ++i) ASSERT_FLOAT_EQ(unpacked[i], head.key(16 + i % 16, i / 16));

    const std::vector<float> floats = random_floats(random, size, 0.3F);
    std::vector<QuantisedVector> quantised(quantised_head_stride(size));
    (type == KvType::q8 ? kernels.quantize_to_bytes : kernels.quantize_to_words)(floats.data(), size,
                                                                                 quantised.data());
    std::vector<double> query(size);
    for (int d = 0; d < size; ++d) {
      const void* levels = &quantised[1];
      query[d] = quantised[0].scale * static_cast<double>(type == KvType::q8
                                                              ? static_cast<const std::int8_t*>(levels)[d]
                                                              : static_cast<const std::int16_t*>(levels)[d]);
      ASSERT_NEAR(query[d], floats[d], 0.501 * quantised[0].scale);
    }

    const auto attend = [&, type = type, size = size](const Kernels& with, int first) {
      std::vector<float> out((kQueries - first) * size);
      std::vector<Query> queries;
      for (int q = first; q < kQueries; ++q)
        queries.push_back({quantised.data(), &out[(q - first) * size], 5 * q, 256 - 13 * q, -INFINITY, 0});
      with.attend[static_cast<int>(type)](head.span(), queries.data(), kQueries - first);
      for (std::size_t i = 0; i < out.size(); ++i) out[i] /= queries[i / size].sum;
      return out;
    };
    const std::vector<float> all = attend(kernels, 0);
    EXPECT_EQ(all, attend(twin, 0));
    for (int q = 0; q < kQueries; ++q) {
      const std::vector<double> expected = head.expected(query, 5 * q, 256 - 13 * q);
      // The values reach 2.2, and each softmax weight has 7 bits.
      for (int d = 0; d < size; ++d) ASSERT_NEAR(all[q * size + d], expected[d], 0.025);
      EXPECT_EQ(attend(kernels, q), std::vector(all.begin() + q * size, all.end()));
    }
  }
}

// AMX takes groups of 16 such queries. Their words have every pattern of high and low bytes.
TEST_P(KernelTest, AttendsForManyQueriesThatSeeAWholeSpan) {
  constexpr int kQueries = 53, kSeeingAll = 37;
  for (const int size : {64, 96, 128, 256}) {
    const QuantisedHead head(random, KvType::k16v8, size);
    const int stride = quantised_head_stride(size);
    std::vector<QuantisedVector> quantised(kQueries * stride);
    for (int q = 0; q < kQueries; ++q) {
      std::vector<float> floats = random_floats(random, size, 0.3F);
      if (q % 3 == 0) floats[q] = q % 2 == 0 ? 100 : -100;
      kernels.quantize_to_words(floats.data(), size, &quantised[q * stride]);
    }
    const auto attend = [&](const Kernels& with) {
      std::vector<float> out(kQueries * size, 0.5F);
      std::vector<Query> queries(kQueries);
      for (int q = 0; q < kQueries; ++q) {
        const int cut = std::max(q + 1 - kSeeingAll, 0);
        queries[q] = {&quantised[q * stride], &out[q * size], cut / 2, kSpanTokens - cut, 1, 2};
      }
      with.attend[static_cast<int>(KvType::k16v8)](head.span(), queries.data(), kQueries);
      for (const Query& query : queries) out.insert(out.end(), {query.max, query.sum});
      return out;
    };
    EXPECT_EQ(attend(kernels), attend(twin)) << size;
  }
}

// Qwen2's keys have channels that are hundreds of times the others, and its queries may have them too.
TEST_P(KernelTest, SixteenBitKeysWithOutliersScoreAsCloselyAsFloat16AndNeverOverflow) {
  constexpr int kSize = 128;
  const auto score = [&](const std::vector<float>& query, const std::vector<float>& key) {
    std::array<std::array<QuantisedVector, quantised_head_stride(kSize)>, 2> both{};
    kernels.quantize_to_words(query.data(), kSize, both[0].data());
    kernels.quantize_to_words(key.data(), kSize, both[1].data());
    const auto* levels = reinterpret_cast<const std::int16_t*>(&both[0][1]);
    const std::int64_t sum = std::inner_product(
        levels, levels + kSize, reinterpret_cast<const std::int16_t*>(&both[1][1]), std::int64_t{0});
    EXPECT_EQ(sum, static_cast<std::int32_t>(sum));
    return static_cast<double>(sum) * both[0][0].scale * both[1][0].scale;
  };
  double squared_error = 0, float16s = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<float> query = random_floats(random, kSize), key = random_floats(random, kSize);
    for (const int channel : {62, 63, 127}) {
      key[channel] += 300;
      query[channel] *= 4;
    }
    double exact = 0, with_halves = 0;
    for (int d = 0; d < kSize; ++d) {
      exact += double{query[d]} * key[d];
      with_halves += double{query[d]} * base::half_to_float(base::float_to_half(key[d]));
    }
    squared_error += std::pow(score(query, key) - exact, 2);
    float16s += std::pow(with_halves - exact, 2);
    EXPECT_GT(score(key, key), 0);
  }
  EXPECT_LT(squared_error, float16s);
}

TEST_P(KernelTest, JoinsAntidiagonalsAndTakesTheirExponentials) {
  const std::vector<float> patterns = random_floats(random, 7 * 32 * 16),
                           keys = random_floats(random, 64 * 32);
  for (const int stride : {2, 8, 16}) {
    std::vector<float> sums(7 * 32), peaks(7 * 32);
    kernels.antidiagonals({patterns.data(), keys.data(), sums.data(), 32, 7, 32, stride, false}, 0);
    kernels.antidiagonals({patterns.data(), keys.data(), peaks.data(), 32, 7, 32, stride, true}, 0);
    for (int group = 0; group < 7; ++group) {
      std::vector<double> scores(64);
      for (int i = 0; i < 64 * 32; ++i)
        scores[i / 512 * 16 + i % 16] += double{keys[i]} * patterns[group * 512 + i % 512];
      for (int i = 0; i < 64 / stride; ++i) {
        const auto first = scores.begin() + i * stride;
        ASSERT_NEAR(sums[group * 32 + i], std::accumulate(first, first + stride, 0.0), 1e-4);
        ASSERT_NEAR(peaks[group * 32 + i], *std::max_element(first, first + stride), 1e-4);
      }
    }
  }
  std::vector<float> values = keys;
  const double sum = kernels.exponentials(values.data(), 48, 0.5F);
  const float largest = *std::max_element(keys.begin(), keys.begin() + 48);
  for (int i = 0; i < 48; ++i) EXPECT_NEAR(values[i], std::exp((keys[i] - largest) / 2), 1e-6);
  EXPECT_NEAR(sum, std::accumulate(values.begin(), values.begin() + 48, 0.0), 1e-5);
}

TEST_P(KernelTest, TheStartUpCheckPassesItAndCatchesABrokenKernel) {
  EXPECT_TRUE(agrees_with_portable(kernels));
  Kernels broken = kernels;
  broken.multiply[static_cast<int>(Format::q8)] = kernels.multiply[static_cast<int>(Format::q4)];
  const std::vector<InstructionSet> sets{{"broken", &broken}, GetParam()};
  EXPECT_EQ(choose_instruction_set("auto", sets).name, GetParam().name);
  EXPECT_ANY_THROW(choose_instruction_set("broken", sets));
}

INSTANTIATE_TEST_SUITE_P(Sets, KernelTest, ::testing::ValuesIn(sets_to_test()), [](const auto& info) {
  std::string name(info.param.name);
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace octavo::cpu
