#include "options/keys.h"

#include <algorithm>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "options/device_sections.h"
#include "options/paths.h"
#include "options/properties.h"
#include "options/table.h"

namespace octavo::options {
namespace {

constexpr std::string_view kNpuwPrefix = "NPUW_LLM_";
// Before PREFILL_CONFIG, this means that the map's properties are added to the defaults.
constexpr std::string_view kAdditionMark = "++";

// The key that one of NPUW's names stands for, in any case and with or without its prefix.
std::optional<std::string> key_for_npuw_name(const std::string& given) {
  std::string name = base::ascii_upper(given);
  const bool is_addition = name.starts_with(kAdditionMark);
  if (is_addition) name.erase(0, kAdditionMark.size());
  if (name.starts_with(kNpuwPrefix)) name.erase(0, kNpuwPrefix.size());
  for (const Stage stage : kStages) {
    if (name == property_map_key(stage)) return is_addition ? std::string(name_of(stage)) : name;
  }
  if (is_addition || name.empty()) return std::nullopt;
  for (const AnyOption& option : kTable.all()) {
    if (name == option.about.npuw_name) return key_of(option.about, option.about.npuw_stage);
  }
  return std::nullopt;
}

void refuse_if_npuw_only(const std::string& name) {
  const std::string upper = base::ascii_upper(name);
  if (upper.find("NPUW_LLM") != upper.npos || upper.ends_with("SHARED_HEAD_CONFIG")) {
    fail(ErrorKind::invalid_argument,
         "{} belongs to NPUW's own pipeline and has no effect here; leave it out (docs/options.md lists the "
         "names that do)",
         base::printable(name));
  }
  if (upper == "EXPORT_BLOB" || upper == "BLOB_PATH") {
    fail(ErrorKind::invalid_argument,
         "{} has no effect here, since a model is many graphs; leave it out, and they are all kept in "
         "cache_dir",
         base::printable(name));
  }
  if (upper.ends_with("KV_CACHE_PRECISION"))
    fail(ErrorKind::invalid_argument, "{} has no effect here; set kv to f16 or f32", base::printable(name));
}

// Only the part before the first dot can be an alias, as in NPUW_LLM_PREFILL_CONFIG.PERF_COUNT.
std::string resolve_alias(const std::string& key) {
  if (!device_of_key(key).empty()) return key;  // A section is resolved only if its device is used.
  const std::size_t dot = std::min(key.find('.'), key.size());
  const std::string first = key.substr(0, dot), rest = key.substr(dot);
  const std::optional<std::string> resolved = key_for_npuw_name(first);
  if (!resolved) refuse_if_npuw_only(first);
  if (!rest.empty()) refuse_if_npuw_only(rest.substr(1));
  return resolved.value_or(first) + rest;
}

bool is_stage_name(std::string_view name) {
  return std::ranges::any_of(kStages, [&](Stage stage) { return name == name_of(stage); });
}

}  // namespace

std::string key_of(const About& about, std::optional<Stage> stage) {
  if (about.scope == Scope::prefill_only) stage = Stage::prefill;
  if (about.scope == Scope::generate_only) stage = Stage::generate;
  return stage ? fmt::format("{}.{}", name_of(*stage), about.key) : std::string(about.key);
}

std::vector<Key> keys_of(const About& about) {
  const auto key = [&](std::optional<Stage> stage) {
    const bool needs_openvino = stage && about.scope == Scope::top_level_and_openvino_stages;
    return Key{key_of(about, stage), stage, needs_openvino ? BackendKind::openvino : about.only_on};
  };
  if (about.scope == Scope::top_level) return {key(std::nullopt)};
  if (about.scope == Scope::prefill_only) return {key(Stage::prefill)};
  if (about.scope == Scope::generate_only) return {key(Stage::generate)};
  return {key(std::nullopt), key(Stage::prefill), key(Stage::generate)};
}

Values resolve_aliases(const Values& given) {
  Values values;
  std::map<std::string, std::string> spellings;  // How each resolved key was given.
  for (const auto& [spelling, value] : given) {
    const std::string key = resolve_alias(spelling);
    if (spelling.starts_with(kAdditionMark) && is_stage_name(key)) {
      if (value == kPropertyMap) continue;  // Each of its properties has a key of its own.
      fail(ErrorKind::invalid_argument, "{} must be a JSON object of properties", base::printable(spelling));
    }
    if (const auto [entry, is_new] = values.emplace(key, value); !is_new && entry->second != value) {
      fail(ErrorKind::invalid_argument, "{} and {} are one option, and they differ; keep one of them",
           base::printable(spellings[key]), base::printable(spelling));
    }
    spellings[key] = spelling;
  }
  return values;
}

bool is_cache_folder_key(const std::string& key) {
  const std::string resolved = key_for_npuw_name(key).value_or(key);
  return std::ranges::any_of(kTable.all(), [&](const AnyOption& option) {
    return option.about.key == resolved && std::holds_alternative<CacheFolder>(option.type);
  });
}

void check_keys(const Values& values, BackendKind backend) {
  std::vector<Key> keys;
  for (const AnyOption& option : kTable.all())
    std::ranges::move(keys_of(option.about), std::back_inserter(keys));
  std::vector<std::string_view> names(keys.size());
  std::ranges::transform(keys, names.begin(), &Key::name);

  for (const auto& entry : values) {
    const std::string& name = entry.first;
    const std::string lower = base::ascii_lower(name);
    const auto known = std::ranges::find(keys, lower, &Key::name);
    // THREADS has the form of a property, but is surely a misspelt option.
    if (known == keys.end() ? !is_property_key(name) && device_of_key(name).empty() : known->name != name) {
      fail(ErrorKind::invalid_argument, "there is no option '{}'; {}", base::printable(name),
           base::suggestion(lower, names, "docs/options.md lists them"));
    }
    const BackendKind needed = known == keys.end() ? BackendKind::openvino : known->only_on.value_or(backend);
    // The other backend does what a folder that is turned off asks for: it writes nothing there.
    if (needed != backend && !(is_cache_folder_key(name) && folder_to_write(name, entry.second).empty())) {
      fail(ErrorKind::invalid_argument, "{} has an effect only with backend {}; choose that, or leave it out",
           base::printable(name), kTable.backend.type.name_of(needed));
    }
  }
}

}  // namespace octavo::options
