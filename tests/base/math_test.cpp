#include "base/math.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "base/digest.h"

namespace octavo::base {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The standard's distributions differ between libraries, but its generators do not.
std::vector<double> spread_between(double low, double high) {
  std::mt19937_64 random(1);
  std::vector<double> values(4000);
  for (double& value : values) value = low + (high - low) * static_cast<double>(random() >> 11U) * 0x1p-53;
  return values;
}

double ulps_between(double actual, long double expected) {
  return static_cast<double>(std::abs(actual - expected) / std::ldexp(1.0L, std::ilogb(expected) - 52));
}

TEST(Math, EachFunctionIsAsAccurateAsItSays) {
  for (const double x : spread_between(-700, 700)) {
    ASSERT_LE(ulps_between(math::exp(x), std::exp(static_cast<long double>(x))), 2) << x;
    for (const double y : {std::exp(x), 1 + x / 800})
      ASSERT_LE(ulps_between(math::log(y), std::log(static_cast<long double>(y))), 2) << y;
    ASSERT_NEAR(math::tanh(x / 100), std::tanh(x / 100), 0x1p-51) << x;
    const double exponent = x / 700;
    ASSERT_LE(ulps_between(math::pow(1e6, exponent), std::pow(1e6L, exponent)),
              2 + 2 * std::abs(exponent) * 14);
  }
  for (const double limit : {4.0, 1e3, 1e7}) {
    for (const double angle : spread_between(-limit, limit)) {
      const auto [cos, sin] = math::cos_sin(angle);
      ASSERT_NEAR(cos, std::cos(static_cast<long double>(angle)), 0x1p-51 + limit * 0x1p-64) << angle;
      ASSERT_NEAR(sin, std::sin(static_cast<long double>(angle)), 0x1p-51 + limit * 0x1p-64) << angle;
    }
  }
}

TEST(Math, TheEdgesAreThoseOfTheCLibrary) {
  EXPECT_EQ(math::exp(0), 1);
  EXPECT_EQ(math::exp(-kInfinity), 0);
  EXPECT_EQ(math::exp(710), kInfinity);
  EXPECT_EQ(math::log(1), 0);
  EXPECT_EQ(math::log(0), -kInfinity);
  EXPECT_EQ(math::log(kInfinity), kInfinity);
  EXPECT_NEAR(math::log(0x1p-1074), -744.44007192138, 1e-9);
  EXPECT_EQ(math::pow(0, 0), 1);
  EXPECT_EQ(math::pow(0, 2), 0);
  EXPECT_EQ(math::pow(7, 1), 7);
  EXPECT_EQ(math::tanh(-1e300), -1);
  EXPECT_EQ(math::cos_sin(0).cos, 1);
  EXPECT_LE(std::abs(math::cos_sin(1e300).sin), 1);
  for (const double result :
       {math::exp(NAN), math::log(-1), math::pow(-1, 0.5), math::cos_sin(kInfinity).cos})
    EXPECT_TRUE(std::isnan(result));
}

// A change to these bits needs a new numerics version in each backend.
TEST(Math, TheBitsAreTheSameOnEverySystem) {
  std::vector<double> results;
  for (const double x : spread_between(-80, 80)) {
    const auto [cos, sin] = math::cos_sin(x * 1000);
    results.insert(results.end(), {math::exp(x), math::log(x * x), math::pow(1e4, x / 80), math::tanh(x / 20),
                                   cos, sin, math::exp_float(static_cast<float>(x))});
  }
  EXPECT_EQ(Hasher().add(results).digest()[0], 387177294170899838U);
}

}  // namespace
}  // namespace octavo::base
