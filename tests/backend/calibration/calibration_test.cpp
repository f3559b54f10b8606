#include "backend/calibration/calibration.h"

#include <gtest/gtest.h>

#include "backend/calibration/error_feedback.h"
#include "model/fingerprint.h"
#include "support/plain_cache.h"
#include "support/random_model.h"

namespace octavo::calibration {
namespace {

using model::Role;

// It has a layer of each kind. As in a trained model, a few elements of each normed input are far larger than
// the rest.
model::Model model_with_outliers() {
  model::ModelSpec spec = testing::random_recurrent_spec();
  spec.hidden_size = 96;
  spec.layers.erase(spec.layers.begin() + 5, spec.layers.end());
  spec.layers[3].mixer = model::ShortConv{96, 3};
  for (const int layer : {0, 1, 2, 3}) spec.layers[layer].mlp = model::Mlp{64};
  model::Model model = testing::random_model(spec);
  for (auto& [id, norm] : model.norms) {
    for (std::size_t i = 0; (id.role == Role::mixer_norm || id.role == Role::mlp_norm) && i < norm.size();
         ++i)
      norm[i] *= i % 24 == 0 ? 3 : 0.2F;
  }
  return model;
}

TEST(Rotation, IsItsOwnInverseAndSpreadsEveryElement) {
  for (const int size : {32, 96, 256}) {
    const std::vector<float> matrix = model::rotation_matrix(size);
    EXPECT_LT(std::ranges::max(matrix) * std::sqrt(size), 1.42);
    for (int i = 0; i < size * size; i += 7) {
      double sum = 0;
      for (int k = 0; k < size; ++k) sum += matrix[i / size * size + k] * matrix[k * size + i % size];
      ASSERT_NEAR(sum, i / size == i % size ? 1 : 0, 1e-5);
    }
  }
}

// All the inputs are nearly equal, so only the sum of a row matters. Rounding each weight alone would make it
// 0.
TEST(ErrorFeedback, LaterColumnsMakeUpForEarlierOnes) {
  constexpr int kSize = 96;
  SquareMatrix moments(kSize);
  for (int i = 0; i < kSize * kSize; ++i)
    moments.at(i / kSize, i % kSize) = i / kSize == i % kSize ? 1.001F : 1;
  std::vector<float> panel(kSize * kLanes, 0.3F), scales(panel.size(), 1);
  ErrorFeedback(moments).round(cpu::kPortableKernels, scales.data(), panel.data());
  EXPECT_NEAR(std::accumulate(panel.begin(), panel.end(), 0.0) / kLanes, 0.3 * kSize, 0.5);
}

TEST(Calibration, LosesFarLessThanRoundingAloneAndGivesTheSameBitsOnAnyNumberOfThreads) {
  const model::Model model = model_with_outliers();
  std::mt19937 random(1);
  const std::vector<Token> tokens = testing::random_tokens(random, 100, model.spec.vocabulary_size);
  const std::vector<float> exact =
      testing::PlainCache(model, {.weights = cpu::WeightMode::native}).run(0, tokens).logits;
  const auto error_of = [&](const model::Model& which) {
    const std::vector<float> logits =
        testing::PlainCache(which, {.weights = cpu::WeightMode::q4}).run(0, tokens).logits;
    return std::transform_reduce(logits.begin(), logits.end(), exact.begin(), 0.0, std::plus(),
                                 [](float a, float b) { return (a - b) * (a - b); });
  };
  const model::Model calibrated = calibrate(model, Scales::by_block, {});
  EXPECT_LT(error_of(calibrated), error_of(model) / 2);
  EXPECT_EQ(model::identify(calibrate(model, Scales::by_block, {.prefill_threads = 3})),
            model::identify(calibrated));
}

// The product is worked out here in plain loops, from the meaning of a Rotation.
TEST(Calibration, WithAScaleForEachRowTheRotatedProductIsNearTheOriginal) {
  const model::Model model = model_with_outliers(), calibrated = calibrate(model, Scales::by_row, {});
  const model::Linear& linear = calibrated.linears.at({1, Role::q});
  ASSERT_EQ(std::pair(linear.weight.group, linear.rotation->size), std::pair(96, 96));
  const std::vector<float> matrix = model::rotation_matrix(96);
  std::vector<float> original(96), rotated(96);
  double errors = 0, squares = 0;
  for (int row = 0; row < linear.weight.rows; ++row) {
    EXPECT_EQ(std::memcmp(linear.weight.row(row), linear.weight.row(row) + 2 * 18, 2),
              0);  // The scales of two blocks.
    model.linears.at({1, Role::q}).weight.read_floats(row, original.data());
    linear.weight.read_floats(row, rotated.data());
    for (int i = 0; i < 96; ++i) {
      const double weight = std::inner_product(rotated.begin(), rotated.end(), &matrix[i * 96], 0.0) *
                            linear.rotation->scales[i];
      const double input = model.norms.at({1, Role::mixer_norm})[i];
      errors += std::pow((weight - original[i]) * input, 2);
      squares += std::pow(original[i] * input, 2);
    }
  }
  EXPECT_LT(std::sqrt(errors / squares), 0.08);
}

}  // namespace
}  // namespace octavo::calibration
