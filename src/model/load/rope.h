#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/spec.h"

namespace octavo::model {

inline constexpr double kUsualRopeTheta = 10000;

// RoPE as a model's files describe it.
struct RopeSettings {
  std::string kind = "default";
  double theta = kUsualRopeTheta;
  int rotated_size = 0;  // How many elements of each attention head rotate.
  int context = 0;
  double original_context = 0;  // The context before it was extended by `factor`.
  double factor = 1;
  std::optional<double> magnitude;  // If absent, it follows from the kind and the factor.

  // llama3. A GGUF file has no keys for it, and instead gives what each frequency is divided by.
  double low_frequency_factor = 1, high_frequency_factor = 4;
  std::vector<float> llama3_divisors;

  // YaRN.
  double beta_fast = 32, beta_slow = 1;
  bool truncate = true;

  // LongRoPE has a divisor for each frequency, in two sets.
  std::vector<float> long_divisors, short_divisors;
};

// YaRN's magnitude for a config that gives mscale and mscale_all_dim.
double yarn_magnitude(double factor, double mscale, double mscale_all_dim);

// `source` names the file in errors.
Rope make_rope(const RopeSettings& settings, std::string_view source);

}  // namespace octavo::model
