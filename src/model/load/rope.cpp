#include "model/load/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "base/math.h"
#include "base/text_file.h"

namespace octavo::model {
namespace {

constexpr double kFullCircle = 2 * std::numbers::pi;
constexpr float kVastDivisor = 1e20F;

double yarn_growth(double factor, double mscale) {
  return factor <= 1 ? 1 : 0.1 * mscale * base::math::log(factor) + 1;
}

// Each kind of scaling blends a frequency with that frequency divided by the factor. This is the share of the
// divided one.
double stretched_share(const RopeSettings& rope, int pair, double frequency) {
  if (rope.kind == "linear") return 1;
  if (rope.kind == "llama3") {
    const double rotations = rope.original_context * frequency / kFullCircle;
    return std::clamp(
        (rope.high_frequency_factor - rotations) / (rope.high_frequency_factor - rope.low_frequency_factor),
        0.0, 1.0);
  }
  if (rope.kind == "yarn") {
    const auto pair_with = [&](double rotations) {
      return rope.rotated_size * base::math::log(rope.original_context / (rotations * kFullCircle)) /
             (2 * base::math::log(rope.theta));
    };
    const double fast = pair_with(rope.beta_fast);
    const double slow = pair_with(rope.beta_slow);
    const double low = std::max(rope.truncate ? std::floor(fast) : fast, 0.0);
    const double high = std::min(rope.truncate ? std::ceil(slow) : slow, rope.rotated_size - 1.0);
    return std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
  }
  return 0;
}

// `divisors` is empty, or one of LongRoPE's sets.
std::vector<float> make_frequencies(const RopeSettings& settings, const std::vector<float>& divisors,
                                    std::string_view source) {
  std::vector<float> frequencies;
  for (int pair = 0; pair < settings.rotated_size / 2; ++pair) {
    // This rounds to floats where transformers does, because at a high position the last bit shows.
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(settings.rotated_size);
    const float divisor = divisors.empty() ? 1 : divisors[pair];
    const double plain = 1 / (divisor * static_cast<float>(base::math::pow(settings.theta, exponent)));
    const double share = stretched_share(settings, pair, plain);
    frequencies.push_back(static_cast<float>(plain * (1 - share) + plain / settings.factor * share));
    if (!std::isfinite(frequencies.back()) || frequencies.back() < 0) {
      fail(ErrorKind::bad_file, "{}: its RoPE settings (theta {}, factor {}) give no usable frequencies",
           source, settings.theta, settings.factor);
    }
  }
  return frequencies;
}

Rope make_long_rope(const RopeSettings& settings, std::string_view source) {
  const int pairs = settings.rotated_size / 2;
  if (std::ssize(settings.long_divisors) != pairs || std::ssize(settings.short_divisors) != pairs) {
    fail(ErrorKind::bad_file, "{}: longrope needs a short_factor and a long_factor of {} numbers each",
         source, pairs);
  }
  const double growth =
      base::math::log(std::max(settings.factor, 1.0)) / base::math::log(settings.original_context);
  return {.kind = settings.kind,
          .frequencies = make_frequencies(settings, settings.long_divisors, source),
          .magnitude = static_cast<float>(settings.magnitude.value_or(std::sqrt(1 + growth))),
          .short_frequencies = make_frequencies(settings, settings.short_divisors, source),
          .short_context =
              static_cast<int>(std::fmin(std::fmax(settings.original_context, 0), settings.context))};
}

}  // namespace

double yarn_magnitude(double factor, double mscale, double mscale_all_dim) {
  return yarn_growth(factor, mscale) / yarn_growth(factor, mscale_all_dim);
}

Rope make_rope(const RopeSettings& settings, std::string_view source) {
  const std::string& kind = settings.kind;
  if (kind == "longrope") return make_long_rope(settings, source);
  if (kind != "default" && kind != "linear" && kind != "llama3" && kind != "yarn") {
    fail(ErrorKind::bad_file,
         "{}: RoPE scaling of type '{}' is not supported; linear, llama3, yarn and longrope are", source,
         base::printable(kind));
  }
  Rope rope{kind, make_frequencies(settings, {}, source)};
  if (kind == "yarn")
    rope.magnitude = static_cast<float>(settings.magnitude.value_or(yarn_growth(settings.factor, 1)));
  if (!settings.llama3_divisors.empty()) {
    rope.kind = "llama3";
    std::ranges::transform(rope.frequencies, settings.llama3_divisors, rope.frequencies.begin(),
                           std::divides());
    // Gemma 4 and LFM3 mark the pairs that do not rotate by a vast divisor.
    while (!rope.frequencies.empty() &&
           settings.llama3_divisors[rope.frequencies.size() - 1] > kVastDivisor) {
      rope.frequencies.pop_back();
      rope.kind = "proportional";
    }
  }
  return rope;
}

}  // namespace octavo::model
