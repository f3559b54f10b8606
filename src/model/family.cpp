#include "model/family.h"

#include <array>
#include <string>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::model {
namespace {

using Windows = Family::Windows;

constexpr std::array<Family, 8> kFamilies{{
    {.name = "llama", .gguf_permutes_qk = true, .default_context = 2048},
    {.name = "mistral", .gguf_permutes_qk = true, .windows = Windows::all_layers, .default_context = 131072},
    {.name = "qwen2", .qkv_bias = true, .windows = Windows::upper_layers, .default_context = 32768},
    {.name = "qwen3",
     .qk_norm = true,
     .windows = Windows::upper_layers,
     .default_head_size = 128,
     .default_context = 32768},
    {.name = "gemma3",
     .qk_norm = true,
     .windows = Windows::interleaved,
     .default_head_size = 256,
     .default_context = 131072,
     .default_theta = 1e6,
     .activation = Activation::gelu,
     .norms_after = true,
     .scales_embedding = true,
     .norms_lack_one = true},
    {.name = "phi3", .windows = Windows::if_given, .default_context = 4096, .joins_projections = true},
    {.name = "smollm3",
     .gguf_permutes_qk = true,
     .windows = Windows::upper_layers,
     .default_context = 32768,
     .default_theta = 2e6,
     .skips_rope = true,
     .ties_by_default = true},
    {.name = "qwen3_moe",
     .qk_norm = true,
     .windows = Windows::upper_layers,
     .default_context = 32768,
     .has_experts = true,
     .gguf_name = "qwen3moe"},
}};

}  // namespace

const Family& find_family(std::string_view name, std::string_view source) {
  std::string known;
  for (const Family& family : kFamilies) {
    if (family.name == name || (family.gguf_name == name && !name.empty())) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.name);
  }
  fail(ErrorKind::bad_file, "{}: the architecture '{}' is not supported; use a model of one of these: {}",
       source, base::printable(name), known);
}

}  // namespace octavo::model
