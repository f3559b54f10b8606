#include "model/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::model {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// Each kind blends a frequency with that frequency divided by the factor. This is the share of the second.
double stretched_share(const RopeSettings& rope, int pair, int head_size, double frequency) {
  if (rope.kind == "linear") return 1;
  if (rope.kind == "llama3") {
    const double turns = rope.original_context * frequency / kTurn;
    return std::clamp(
        (rope.high_frequency_factor - turns) / (rope.high_frequency_factor - rope.low_frequency_factor), 0.0,
        1.0);
  }
  if (rope.kind == "yarn") {
    const auto pair_with = [&](double turns) {
      return head_size * std::log(rope.original_context / (turns * kTurn)) / (2 * std::log(rope.theta));
    };
    const double fast = pair_with(rope.beta_fast);
    const double slow = pair_with(rope.beta_slow);
    const double low = std::max(rope.truncate ? std::floor(fast) : fast, 0.0);
    const double high = std::min(rope.truncate ? std::ceil(slow) : slow, head_size - 1.0);
    return std::clamp((pair - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
  }
  return 0;
}

}  // namespace

std::pair<float, float> Rope::turn(int position, std::size_t element) const {
  if (element >= frequencies.size()) return {1, 0};
  // The angle is rounded to a float first, as it was in training.
  const double angle = static_cast<float>(position) * frequencies[element];
  return {static_cast<float>(std::cos(angle)) * magnitude, static_cast<float>(std::sin(angle)) * magnitude};
}

double yarn_magnitude(double factor, double multiplier) {
  return factor <= 1 ? 1 : 0.1 * multiplier * std::log(factor) + 1;
}

Rope make_rope(const RopeSettings& settings, int head_size, std::string_view source) {
  const std::string& kind = settings.kind;
  if (kind != "default" && kind != "linear" && kind != "llama3" && kind != "yarn" && kind != "longrope") {
    fail(ErrorKind::bad_file,
         "{}: RoPE scaling of type '{}' is not supported; linear, llama3, yarn and longrope are", source,
         base::printable(kind));
  }
  Rope rope{kind};
  if (kind == "yarn")
    rope.magnitude = static_cast<float>(settings.magnitude.value_or(yarn_magnitude(settings.factor)));
  if (kind == "longrope") {
    if (std::ssize(settings.divisors) != head_size / 2)
      fail(ErrorKind::bad_file, "{}: longrope needs a short_factor and a long_factor of {} numbers each",
           source, head_size / 2);
    const double growth = std::log(std::max(settings.factor, 1.0)) / std::log(settings.original_context);
    rope.magnitude = static_cast<float>(settings.magnitude.value_or(std::sqrt(1 + growth)));
  }
  for (int pair = 0; pair < head_size / 2; ++pair) {
    // Rounded to floats where transformers rounds: at a high position the last bit shows.
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(head_size);
    const float divisor = kind == "longrope" ? settings.divisors[pair] : 1;
    const double plain = 1 / (divisor * static_cast<float>(std::pow(settings.theta, exponent)));
    const double share = stretched_share(settings, pair, head_size, plain);
    rope.frequencies.push_back(static_cast<float>(plain * (1 - share) + plain / settings.factor * share));
    if (!std::isfinite(rope.frequencies.back()) || rope.frequencies.back() < 0) {
      fail(ErrorKind::bad_file, "{}: its RoPE settings (theta {}, factor {}) give no usable frequencies",
           source, settings.theta, settings.factor);
    }
  }
  return rope;
}

void set_long_rope(ModelSpec& spec, RopeSettings settings, std::vector<float> short_divisors, int head_size,
                   std::string_view source) {
  settings.kind = "longrope";
  spec.rope = make_rope(settings, head_size, source);
  settings.divisors = std::move(short_divisors);
  spec.short_rope = make_rope(settings, head_size, source);
  spec.short_rope->kind = "longrope, short";
  spec.short_context = static_cast<int>(std::fmin(std::fmax(settings.original_context, 0), spec.context));
}

void set_window_rope(ModelSpec& spec, Rope rope) {
  spec.second_rope = std::move(rope);
  for (int layer = 0; layer < spec.layers; ++layer) {
    if (spec.windows[layer] > 0) spec.second_rope_layers.push_back(layer);
  }
}

void leave_out_rope(ModelSpec& spec, const std::function<bool(int layer)>& turns) {
  spec.second_rope.emplace();
  for (int layer = 0; layer < spec.layers; ++layer) {
    if (!turns(layer)) spec.second_rope_layers.push_back(layer);
  }
}

}  // namespace octavo::model
