#pragma once

#include <string_view>
#include <tuple>

#include "octavo/chat.h"
#include "octavo/options.h"
#include "options/sampling.h"

// The names by which Python and C give what C++ has fields and enums for.
namespace octavo::options {

template <class Value>
struct RequestOption {
  std::string_view key;
  Value GenerateOptions::*field;
};

inline constexpr std::tuple kRequestOptions{
    RequestOption<std::optional<int>>{"max_tokens", &GenerateOptions::max_tokens},
    RequestOption<std::vector<std::string>>{"stop", &GenerateOptions::stop},
    RequestOption<std::vector<Token>>{"stop_token_ids", &GenerateOptions::stop_token_ids},
    RequestOption<bool>{"keep_stop_string", &GenerateOptions::keep_stop_string},
    RequestOption<bool>{"ignore_end_tokens", &GenerateOptions::ignore_end_tokens},
    RequestOption<std::map<Token, float>>{"logit_bias", &GenerateOptions::logit_bias},
    RequestOption<bool>{"dense", &GenerateOptions::dense},
    RequestOption<std::string>{"grammar", &GenerateOptions::grammar},
    RequestOption<std::string>{"regex", &GenerateOptions::regex},
    RequestOption<std::string>{"adapter", &GenerateOptions::adapter},
    RequestOption<std::string>{"cache_salt", &GenerateOptions::cache_salt},
    RequestOption<std::string>{"caller", &GenerateOptions::caller},
    RequestOption<int>{"shared_tokens", &GenerateOptions::shared_tokens},
    RequestOption<Retention>{"retention", &GenerateOptions::retention},
    RequestOption<std::string>{"thinking_start", &GenerateOptions::thinking_start},
    RequestOption<std::string>{"thinking_end", &GenerateOptions::thinking_end},
    RequestOption<std::optional<int>>{"thinking_budget", &GenerateOptions::thinking_budget},
    RequestOption<std::vector<std::string>>{"shown_markers", &GenerateOptions::shown_markers},
    RequestOption<std::optional<std::vector<std::string>>>{"dry_sequence_breakers",
                                                           &GenerateOptions::dry_sequence_breakers}};

// Calls visit(key, field) for those, and for the fields of `options.sampling`.
template <class Visit>
void for_each_named_field(GenerateOptions& options, const Visit& visit) {
  for_each_sampling_option([&](const auto& option) { visit(option.key, options.sampling.*option.field); });
  std::apply([&](const auto&... option) { (visit(option.key, options.*option.field), ...); },
             kRequestOptions);
}

// Makes one callback of a load's four. The stage is "download", "pack", "calibrate" or "compile".
inline void report_load_progress(
    Options& options,
    const std::function<void(const char* stage, std::uint64_t done, std::uint64_t total)>& report) {
  options.on_download = [report](const DownloadProgress& file) {
    report("download", file.done_bytes, file.total_bytes);
  };
  options.on_pack = std::bind_front(report, "pack");
  options.on_calibrate = std::bind_front(report, "calibrate");
  options.on_compile = std::bind_front(report, "compile");
}

inline std::optional<ToolChoice> tool_choice_named(std::string_view name) {
  if (name == "auto") return ToolChoice::automatic;
  if (name == "none") return ToolChoice::none;
  return name == "required" ? std::optional(ToolChoice::required) : std::nullopt;
}

inline std::optional<BeamOptions::Stopping> early_stopping_named(std::string_view name) {
  if (name == "true") return BeamOptions::Stopping::early;
  if (name == "false") return BeamOptions::Stopping::heuristic;
  return name == "never" ? std::optional(BeamOptions::Stopping::never) : std::nullopt;
}

inline std::optional<Retention> retention_named(std::string_view name) {
  if (name == "disk") return Retention::disk;
  if (name == "memory") return Retention::memory;
  return name == "none" ? std::optional(Retention::none) : std::nullopt;
}

}  // namespace octavo::options
