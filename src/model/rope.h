#pragma once

#include <optional>
#include <string>

#include "model/spec.h"

namespace octavo::model {

// RoPE as a model's files describe it.
struct RopeSettings {
  std::string kind = "default";
  double theta = 10000;
  double factor = 1;
  double original_context = 0;
  double low_frequency_factor = 1, high_frequency_factor = 4;  // llama3
  double beta_fast = 32, beta_slow = 1;                        // YaRN, like the rest
  bool truncate = true;
  std::optional<double> magnitude;
};

double yarn_magnitude(double factor, double multiplier = 1);

// `source` names the file in errors.
Rope make_rope(const RopeSettings& settings, int head_size, std::string_view source);

}  // namespace octavo::model
