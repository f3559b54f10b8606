// Attention's kernels on each instruction set, against plain scalar code in double precision.

#include <cmath>
#include <numeric>

#include "backend/cpu/instruction_set_fixture.h"
#include "base/half.h"
#include "support/random_model.h"

namespace octavo::cpu {
namespace {

using testing::random_floats;

class AttentionKernelTest : public InstructionSetTest {};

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

  std::vector<float> attend(const Kernels& kernels, KvType type, std::vector<Query> queries,
                            int prefetched_tiles = 0) const {
    std::vector<float> out(queries.size() * size_);
    for (std::size_t q = 0; q < queries.size(); ++q) queries[q].out = &out[q * size_];
    for (const int start : {0, kSpanTokens}) {
      Span span{{}, start, size_};
      for (int tile = 0; tile < kSpanTiles; ++tile) {
        const int at = 2 * (start + tile * kTileTokens) * size_;
        span.tiles[tile] = type == KvType::f16 ? reinterpret_cast<const std::byte*>(&halves_[at])
                                               : reinterpret_cast<const std::byte*>(&floats_[at]);
      }
      std::copy_n(span.tiles, span.ahead_count = prefetched_tiles, span.ahead);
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

TEST_P(AttentionKernelTest, AttendsWithTheSameBitsInAnyCompany) {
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
    for (int tiles = 1; tiles <= kSpanTiles; ++tiles)
      EXPECT_EQ(head.attend(kernels, KvType::f16, queries, tiles), all);
    for (int q = 0; q < 9; ++q) {
      const std::vector<double> expected = head.expected(queries[q]);
      for (int d = 0; d < size; ++d) ASSERT_NEAR(all[q * size + d], expected[d], 1e-5);
      EXPECT_EQ(head.attend(kernels, KvType::f16, {queries.begin() + q, queries.end()}),
                std::vector(all.begin() + q * size, all.end()));
    }
  }
}

TEST_P(AttentionKernelTest, SpreadsOutliersWithoutChangingDotProducts) {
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

TEST_P(AttentionKernelTest, AttendsToIntegersWithTheSameBitsInAnyCompanyAndUnpacksTheirKeys) {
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
TEST_P(AttentionKernelTest, AttendsForManyQueriesThatSeeAWholeSpan) {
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
TEST_P(AttentionKernelTest, SixteenBitKeysWithOutliersScoreAsCloselyAsFloat16AndNeverOverflow) {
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

TEST_P(AttentionKernelTest, JoinsAntidiagonalsAndTakesTheirExponentials) {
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

INSTANTIATE_TEST_SUITE_P(Sets, AttentionKernelTest, ::testing::ValuesIn(sets_to_test()), name_of_set);

}  // namespace
}  // namespace octavo::cpu
