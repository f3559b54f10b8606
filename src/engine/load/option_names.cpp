#include "engine/load/option_names.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::engine {
namespace {

constexpr auto kCommonKeys = std::to_array<std::string_view>({"threads",
                                                              "chunk",
                                                              "prefill.threads",
                                                              "prefill.chunk",
                                                              "generate.threads",
                                                              "generate.chunk",
                                                              "context",
                                                              "weights",
                                                              "kv",
                                                              "page_tokens",
                                                              "chat_template_file",
                                                              "pooling",
                                                              "cache_memory",
                                                              "disk_cache",
                                                              "disk_cache_size",
                                                              "backend",
                                                              "device",
                                                              "draft",
                                                              "draft_tokens",
                                                              "draft_depth",
                                                              "sparse",
                                                              "sparse_threshold",
                                                              "sparse_selection",
                                                              "sparse_stride",
                                                              "sparse_block",
                                                              "sparse_tail",
                                                              "sparse_min_prompt"});
constexpr auto kCpuKeys =
    std::to_array<std::string_view>({"instruction_set", "weight_cache", "weight_cache_size"});
constexpr auto kOpenvinoKeys = std::to_array<std::string_view>(
    {"prefill.device", "prefill.hint", "prefill.kv", "generate.device", "generate.hint", "generate.kv",
     "max_prompt_len", "min_response_len", "pad_token_id", "cache_dir"});

constexpr std::string_view kNpuwPrefix = "NPUW_LLM_";
constexpr auto kNpuwNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"PREFILL_CONFIG", "PREFILL_CONFIG"},
    {"GENERATE_CONFIG", "GENERATE_CONFIG"},
    {"++PREFILL_CONFIG", "prefill"},
    {"++GENERATE_CONFIG", "generate"},
    {"MAX_PROMPT_LEN", "max_prompt_len"},
    {"MIN_RESPONSE_LEN", "min_response_len"},
    {"PREFILL_CHUNK_SIZE", "prefill.chunk"},
    {"PREFILL_HINT", "prefill.hint"},
    {"GENERATE_HINT", "generate.hint"},
    {"PAD_TOKEN_ID", "pad_token_id"},
    {"CACHE_DIR", "cache_dir"},
});

std::pair<std::string, std::string> split_at_dot(const std::string& key) {
  const std::size_t dot = std::min(key.find('.'), key.size());
  return {key.substr(0, dot), key.substr(dot)};
}

void refuse_if_npuw_only(const std::string& name) {
  const std::string upper = base::ascii_upper(name);
  if (upper.find("NPUW_LLM") != upper.npos || upper.ends_with("SHARED_HEAD_CONFIG")) {
    fail(ErrorKind::invalid_argument,
         "{} belongs to NPUW's own pipeline and has no effect here; leave it out (docs/openvino.md lists the "
         "names that do)",
         base::printable(name));
  }
  if (upper.ends_with("KV_CACHE_PRECISION"))
    fail(ErrorKind::invalid_argument, "{} has no effect here; set kv to f16 or f32", base::printable(name));
}

std::string own_name(const std::string& key) {
  const auto [first, rest] = split_at_dot(key);
  std::string bare = base::ascii_upper(first);
  const std::size_t start = bare.starts_with("++") ? 2 : 0;
  if (bare.compare(start, kNpuwPrefix.size(), kNpuwPrefix) == 0) bare.erase(start, kNpuwPrefix.size());
  const auto* found = std::ranges::find(kNpuwNames, bare, [](const auto& pair) { return pair.first; });
  if (found == kNpuwNames.end()) refuse_if_npuw_only(first);
  if (!rest.empty()) refuse_if_npuw_only(rest.substr(1));
  return found == kNpuwNames.end() ? key : std::string(found->second) + rest;
}

bool is_stage_property(const std::string& key) {
  const auto [first, rest] = split_at_dot(key);
  const bool is_map = first == "PREFILL_CONFIG" || first == "GENERATE_CONFIG";
  return (is_map || first == "prefill" || first == "generate") && !rest.empty() &&
         is_property(rest.substr(1));
}

}  // namespace

bool is_property(std::string_view name) {
  return !name.empty() && name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == name.npos;
}

OptionValues with_own_names(const OptionValues& given) {
  OptionValues values, spellings;
  for (const auto& [key, value] : given) {
    const std::string name = own_name(key);
    if (key.starts_with("++") && (name == "prefill" || name == "generate")) {
      if (value == kPropertyMap) continue;  // its properties are keys of their own
      fail(ErrorKind::invalid_argument, "{} must be a JSON object of properties", base::printable(key));
    }
    if (const auto [entry, is_new] = values.emplace(name, value); !is_new && entry->second != value) {
      fail(ErrorKind::invalid_argument, "{} and {} are one option, and they differ; keep one of them",
           base::printable(spellings[name]), base::printable(key));
    }
    spellings[name] = key;
  }
  return values;
}

void check_names(const OptionValues& values, bool is_openvino) {
  std::vector<std::string_view> known(kCommonKeys.begin(), kCommonKeys.end());
  known.insert(known.end(), kCpuKeys.begin(), kCpuKeys.end());
  known.insert(known.end(), kOpenvinoKeys.begin(), kOpenvinoKeys.end());
  for (const auto& entry : values) {
    const std::string& key = entry.first;
    const bool is_misspelt = std::ranges::count(known, base::ascii_lower(key)) > 0;
    const bool is_passed_on = (is_property(key) || is_stage_property(key)) && !is_misspelt;
    if (!is_passed_on && std::ranges::count(known, key) == 0) {
      fail(ErrorKind::invalid_argument, "there is no option '{}'; did you mean '{}'?", base::printable(key),
           base::nearest_name(base::ascii_lower(key), known));
    }
    const bool needs_openvino = is_passed_on || std::ranges::count(kOpenvinoKeys, key) > 0;
    if (is_openvino ? std::ranges::count(kCpuKeys, key) > 0 : needs_openvino) {
      fail(ErrorKind::invalid_argument, "{} has an effect only with backend {}; choose that, or leave it out",
           base::printable(key), is_openvino ? "cpu" : "openvino");
    }
  }
}

}  // namespace octavo::engine
