#include "options/device_sections.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "options/keys.h"
#include "options/properties.h"
#include "options/table.h"

namespace octavo::options {
namespace {

constexpr std::size_t kKindLetters = 3;

// The stage that a key such as "prefill.chunk" or "GENERATE_CONFIG.PERF_COUNT" is for.
std::optional<Stage> stage_of_key(std::string_view key) {
  const std::string_view group = key.substr(0, key.find('.'));
  for (const Stage stage : kStages) {
    if (group == name_of(stage) || group == property_map_key(stage)) return stage;
  }
  return std::nullopt;
}

bool has_stage_keys(std::string_view key) {
  return std::ranges::any_of(kTable.all(), [&](const AnyOption& option) {
    return option.about.key == key && keys_of(option.about).size() > 1;
  });
}

// `stages` are those that run on the section's device.
void apply_section(Values& values, const std::string& device, const Values& section,
                   const std::vector<Stage>& stages) {
  const auto set = [&](const std::string& key, const std::string& value) {
    if (values.emplace(key, value).first->second == value) return;
    fail(ErrorKind::invalid_argument,
         "{} has one value for {} and another outside that section; keep one of them", base::printable(key),
         device);
  };
  for (const auto& entry : resolve_aliases(section)) {
    const std::string& key = entry.first;
    if (key == kTable.backend.about.key || key.ends_with(kTable.device.about.key))
      fail(ErrorKind::invalid_argument, "{} cannot be set for {} alone; move it out of that section", key,
           device);
    const std::optional<Stage> own_stage = stage_of_key(key);
    for (const Stage stage : stages) {
      const std::string stage_key = fmt::format("{}.{}", name_of(stage), key);
      if (own_stage) {
        if (own_stage == stage) set(key, entry.second);
      } else if (is_property_key(key)) {
        values.emplace(stage_key, entry.second);  // The stage's own property wins.
      } else {
        set(stages.size() < kStages.size() && has_stage_keys(key) ? stage_key : key, entry.second);
      }
    }
  }
}

}  // namespace

bool is_device_name(std::string_view name) {
  const std::string kind = base::ascii_upper(name.substr(0, kKindLetters));
  if (kind != "CPU" && kind != "GPU" && kind != "NPU") return false;
  const std::string_view number = name.substr(kKindLetters);
  return number.empty() ||
         (number.size() > 1 && number[0] == '.' && number.find_first_not_of("0123456789", 1) == number.npos);
}

std::string_view device_of_key(std::string_view key) {
  const std::size_t first_dot = key.find('.');
  if (first_dot != kKindLetters) return {};
  for (const std::size_t dot : {key.find('.', first_dot + 1), first_dot}) {
    if (dot != key.npos && is_device_name(key.substr(0, dot))) return key.substr(0, dot);
  }
  return {};
}

std::vector<std::string> apply_device_sections(Values& values, const std::array<std::string, 2>& devices) {
  std::map<std::string, Values, std::greater<>> sections;  // GPU.1 comes before GPU, so its properties win.
  for (const auto& [key, value] : values) {
    const std::string_view device = device_of_key(key);
    if (!device.empty()) sections[base::ascii_upper(device)][key.substr(device.size() + 1)] = value;
  }
  std::erase_if(values, [](const auto& entry) { return !device_of_key(entry.first).empty(); });

  std::vector<std::string> unused;
  for (const auto& [device, section] : sections) {
    std::vector<Stage> stages;
    for (const Stage stage : kStages) {
      const std::string& own = devices[static_cast<std::size_t>(stage)];
      if (own == device || own + ".0" == device || own.starts_with(device + ".")) stages.push_back(stage);
    }
    if (stages.empty()) {
      unused.push_back(device);
    } else {
      apply_section(values, device, section, stages);
    }
  }
  return unused.size() == sections.size() ? unused : std::vector<std::string>();
}

}  // namespace octavo::options
