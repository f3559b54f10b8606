#pragma once

#include <string_view>

#include "model/spec.h"

namespace octavo::model {

// What a family's config.json leaves unsaid.
struct Family {
  enum class Windows {
    none,
    all_layers,    // sliding_window, if it is not null
    if_given,      // the same, but it has no default
    upper_layers,  // if use_sliding_window, from max_window_layers up
    interleaved,   // all but every sixth, and with a RoPE of their own
  };

  std::string_view name;  // model_type in config.json, general.architecture in GGUF
  bool qkv_bias = false;
  bool qk_norm = false;
  bool gguf_permutes_qk = false;
  Windows windows = Windows::none;
  int default_head_size = 0;  // 0 is hidden size / heads
  int default_context = 0;
  double default_theta = 10000;
  Activation activation = Activation::silu;
  bool norms_after = false;        // it also norms what attention and the MLP give
  bool scales_embedding = false;   // by the root of the hidden size
  bool norms_lack_one = false;     // safetensors hold each norm's weights less 1
  bool joins_projections = false;  // Q, K and V are one matrix, and so are gate and up
  bool skips_rope = false;         // in every fourth layer
  bool has_experts = false;
  bool ties_by_default = false;
  std::string_view gguf_name;  // if that differs
};

inline constexpr int kWindowPeriod = 6;
inline constexpr int kNoRopePeriod = 4;
inline constexpr double kWindowTheta = 10000;

// `source` names the file in the error for an unknown one.
const Family& find_family(std::string_view name, std::string_view source);

}  // namespace octavo::model
