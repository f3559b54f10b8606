// Each kernel on each instruction set, against plain scalar code in double precision.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "backend/cpu/activation_tile.h"
#include "backend/cpu/instruction_set_fixture.h"
#include "backend/cpu/packed_matrix.h"
#include "support/random_model.h"

namespace octavo::cpu {
namespace {

using formats::ElementType;
using testing::random_floats;

class KernelTest : public InstructionSetTest {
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
      const double share =
          is_gelu ? (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2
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

TEST_P(KernelTest, TheStartUpCheckPassesItAndCatchesABrokenKernel) {
  EXPECT_TRUE(agrees_with_portable(kernels));
  Kernels broken = kernels;
  broken.multiply[static_cast<int>(Format::q8)] = kernels.multiply[static_cast<int>(Format::q4)];
  const std::vector<InstructionSet> sets{{"broken", &broken}, GetParam()};
  EXPECT_EQ(choose_instruction_set("auto", sets).name, GetParam().name);
  EXPECT_ANY_THROW(choose_instruction_set("broken", sets));
}

INSTANTIATE_TEST_SUITE_P(Sets, KernelTest, ::testing::ValuesIn(sets_to_test()), name_of_set);

}  // namespace
}  // namespace octavo::cpu
