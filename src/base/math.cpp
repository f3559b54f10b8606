#include "base/math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "base/vector.h"

namespace octavo::base::math {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Each is the sum of its parts. All parts but the last are so short that their multiples are exact.
constexpr std::array kLn2{0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
constexpr std::array kRightAngle{0x1.921fbp+0, 0x1.5110bp-22, 0x1.184698p-44, 0x1.3198a2e037073p-69};

constexpr auto kInverseFactorials = [] {
  std::array<double, 19> inverses{1};
  double factorial = 1;
  for (std::size_t n = 1; n < inverses.size(); ++n) inverses[n] = 1 / (factorial *= static_cast<double>(n));
  return inverses;
}();

// 1 / first! + x / (first + step)! + x^2 / (first + 2 step)! and so on, up to `last`.
double taylor_series(double x, int first, int step, int last) {
  double sum = 0;
  for (int n = last; n >= first; n -= step) sum = sum * x + kInverseFactorials[n];
  return sum;
}

// For |x| < 2^51.
double nearest_integer(double x) { return (x + 0x1.8p52) - 0x1.8p52; }

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  x = std::clamp(x, -800.0, 800.0);  // Both ends are beyond a double's range.
  const double twos = nearest_integer(x * std::numbers::log2e);
  const double rest = (x - twos * kLn2[0]) - twos * kLn2[1];
  return std::ldexp(1 + (rest + rest * rest * taylor_series(rest, 2, 1, 14)), static_cast<int>(twos));
}

double log(double x) {
  if (x == 0) return -std::numeric_limits<double>::infinity();
  if (!(x > 0)) return kNan;
  if (std::isinf(x)) return x;
  int twos = 0;
  double mantissa = std::frexp(x, &twos);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --twos;
  }
  // With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2 s + s * tail, and 2 s = f - s * f.
  const double f = mantissa - 1, s = f / (2 + f);
  double tail = 0;
  for (int n = 23; n >= 3; n -= 2) tail = (tail + 2.0 / n) * (s * s);
  return twos * kLn2[0] + (f - (s * (f - tail) - twos * kLn2[1]));
}

double pow(double x, double y) {
  if (y == 0 || x == 1) return 1;
  return y == 1 ? x : exp(y * log(x));
}

double tanh(double x) { return std::copysign(1 - 2 / (exp(2 * std::abs(x)) + 1), x); }

CosSin cos_sin(double angle) {
  if (!std::isfinite(angle)) return {kNan, kNan};
  if (std::abs(angle) > 0x1p31) angle = std::fmod(angle, 2 * std::numbers::pi);
  const double quarters = nearest_integer(angle * (2 / std::numbers::pi));
  for (const double part : kRightAngle) angle -= quarters * part;
  const double square = -angle * angle;
  const double cos = 1 + square * taylor_series(square, 2, 2, 18);
  const double sin = angle + angle * square * taylor_series(square, 3, 2, 17);
  const std::array<CosSin, 4> by_quadrant{{{cos, sin}, {-sin, cos}, {-cos, -sin}, {sin, -cos}}};
  return by_quadrant[static_cast<std::int64_t>(quarters) & 3];
}

float exp_float(float x) { return simd::exp<simd::Baseline>(simd::splat<simd::Baseline::F>(x))[0]; }

}  // namespace octavo::base::math
