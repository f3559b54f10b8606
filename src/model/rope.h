#pragma once

#include <functional>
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
  std::vector<float> divisors;  // LongRoPE: one for each pair
};

double yarn_magnitude(double factor, double multiplier = 1);

// `source` names the file in errors.
// `head_size` counts the elements that turn.
Rope make_rope(const RopeSettings& settings, int head_size, std::string_view source);

// Sets both of LongRoPE's forms. `settings` has the divisors for long texts.
void set_long_rope(ModelSpec& spec, RopeSettings settings, std::vector<float> short_divisors, int head_size,
                   std::string_view source);

// For the layers that have a window.
void set_window_rope(ModelSpec& spec, Rope rope);

// Every layer for which `turns` says no gets no RoPE.
void leave_out_rope(ModelSpec& spec, const std::function<bool(int layer)>& turns);

}  // namespace octavo::model
