#pragma once

#include <string_view>

namespace octavo::model {

// What a family's config.json leaves unsaid.
struct Family {
  enum class Windows {
    none,
    all_layers,    // sliding_window, if it is not null
    upper_layers,  // if use_sliding_window, from max_window_layers up
  };

  std::string_view name;  // model_type in config.json, general.architecture in GGUF
  bool qkv_bias = false;
  bool qk_norm = false;
  bool gguf_permutes_qk = false;
  Windows windows = Windows::none;
  int default_head_size = 0;  // 0 is hidden size / heads
  int default_context = 0;
};

// `source` names the file in the error for an unknown one.
const Family& find_family(std::string_view name, std::string_view source);

}  // namespace octavo::model
