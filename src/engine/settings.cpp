#include "engine/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/system.h"
#include "base/text_file.h"
#include "formats/json.h"

namespace octavo {
namespace engine {
namespace {

constexpr int kMaxThreads = 1024;
constexpr int kMaxTokens = 1 << 30;
constexpr int kDefaultPrefillChunk = 256;
constexpr int kDefaultGenerateChunk = 64;

constexpr auto kKeys = std::to_array<std::string_view>({"threads",
                                                        "chunk",
                                                        "prefill.threads",
                                                        "prefill.chunk",
                                                        "generate.threads",
                                                        "generate.chunk",
                                                        "context",
                                                        "weights",
                                                        "kv",
                                                        "page_tokens",
                                                        "instruction_set",
                                                        "chat_template_file",
                                                        "cache_memory",
                                                        "disk_cache",
                                                        "disk_cache_size",
                                                        "backend",
                                                        "device",
                                                        "draft",
                                                        "draft_tokens",
                                                        "draft_depth",
                                                        "sparse"});

std::string lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

class OptionReader {
 public:
  explicit OptionReader(const Options& options) : values_(options.values) {
    for (const auto& entry : values_) {
      if (std::ranges::count(kKeys, entry.first) > 0) continue;
      fail(ErrorKind::invalid_argument, "there is no option '{}'; did you mean '{}'?",
           base::printable(entry.first), base::nearest_name(entry.first, kKeys));
    }
  }

  std::optional<std::string> text(const std::string& key) const {
    const auto found = values_.find(key);
    if (found == values_.end()) return std::nullopt;
    if (found->second.empty())
      fail(ErrorKind::invalid_argument, "{} is empty; give it a value or leave it out", key);
    return found->second;
  }

  std::optional<int> number(const std::string& key, int least, int most) const {
    const auto given = text(key);
    if (!given) return std::nullopt;
    int value = 0;
    const auto [end, error] = std::from_chars(given->data(), given->data() + given->size(), value);
    if (error != std::errc() || end != given->data() + given->size() || value < least || value > most) {
      refuse(key, fmt::format("a whole number from {} to {}", least, most));
    }
    return value;
  }

  std::optional<std::uint64_t> bytes(const std::string& key) const {
    const auto given = text(key);
    if (!given) return std::nullopt;
    double amount = 0;
    const auto [end, error] = std::from_chars(given->data(), given->data() + given->size(), amount);
    std::string unit = lower_case(given->substr(end - given->data()));
    std::erase(unit, ' ');
    bool known = unit.empty() || unit == "b";
    for (const char* prefix = "kmgt"; !known && *prefix != '\0'; ++prefix) {
      amount *= 1024;
      known = unit[0] == *prefix && (unit.size() == 1 || unit.substr(1) == "b" || unit.substr(1) == "ib");
    }
    if (error != std::errc() || !known || !(amount >= 1 && amount < 0x1p60))
      refuse(key, "a size such as 512M or 4G");
    return static_cast<std::uint64_t>(amount);
  }

  // The index of the value among `names`; the first is the default.
  int choice(const std::string& key, std::initializer_list<std::string_view> names) const {
    const auto given = text(key);
    const auto* found = given ? std::ranges::find(names, lower_case(*given)) : names.begin();
    if (found == names.end()) refuse(key, fmt::format("{}", fmt::join(names, " or ")));
    return static_cast<int>(found - names.begin());
  }

  // Defaults, then the top level, then the stage's own.
  StageSettings stage(const std::string& name, StageSettings settings) const {
    for (const std::string& prefix : {std::string(), name + "."}) {
      settings.threads = number(prefix + "threads", 1, kMaxThreads).value_or(settings.threads);
      settings.chunk = number(prefix + "chunk", 0, kMaxTokens).value_or(settings.chunk);
    }
    return settings;
  }

 private:
  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const {
    fail(ErrorKind::invalid_argument, "{} is '{}', but must be {}", key, base::printable(values_.at(key)),
         expected);
  }

  const std::map<std::string, std::string>& values_;
};

void flatten(const formats::Json& object, const std::string& prefix, const std::string& source,
             Options& options) {
  for (const auto& item : object.items()) {
    const std::string key = prefix + item.key();
    const formats::Json& value = item.value();
    if (value.is_object() && prefix.empty()) {
      flatten(value, key + ".", source, options);
    } else if (value.is_structured()) {
      fail(ErrorKind::invalid_argument, "{}: {} must be a number or a string", source, base::printable(key));
    } else if (!value.is_null()) {
      options.values[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
}

}  // namespace

Settings::Settings(const Options& options) {
  const OptionReader reader(options);
  const int cpus = base::usable_cpus();
  prefill = reader.stage("prefill", {cpus, kDefaultPrefillChunk});
  generate = reader.stage("generate", {cpus, kDefaultGenerateChunk});
  context = reader.number("context", 1, kMaxTokens);
  cache_memory = reader.bytes("cache_memory");
  disk_cache = reader.text("disk_cache").value_or("");
  disk_cache_size = reader.bytes("disk_cache_size").value_or(disk_cache_size);
  if (disk_cache.empty() && reader.text("disk_cache_size")) {
    fail(ErrorKind::invalid_argument, "disk_cache_size has no effect without disk_cache; name a folder too");
  }
  chat_template_file = reader.text("chat_template_file").value_or("");

  draft = reader.text("draft").value_or(draft);
  if (const std::string lower = lower_case(draft); lower == "none" || lower == "ngram") draft = lower;
  draft_shape.tokens = reader.number("draft_tokens", 1, draft::kMaxDraftTokens);
  draft_shape.depth = reader.number("draft_depth", 1, draft::kMaxDraftTokens).value_or(draft_shape.depth);
  if (draft == "none" && (draft_shape.tokens || reader.text("draft_depth"))) {
    fail(ErrorKind::invalid_argument,
         "draft_tokens and draft_depth have no effect without a drafter; leave them out");
  }

  cpu.weights = static_cast<cpu::WeightMode>(reader.choice("weights", {"auto", "q8", "q4", "native"}));
  cpu.kv = static_cast<cpu::KvType>(reader.choice("kv", {"f16", "f32"}));
  cpu.page_tokens = reader.number("page_tokens", 16, 4096).value_or(cpu.page_tokens);
  cpu.instruction_set = lower_case(reader.text("instruction_set").value_or("auto"));
  cpu.prefill_threads = prefill.threads;
  cpu.generate_threads = generate.threads;
  reader.choice("backend", {"cpu"});
  reader.choice("device", {"cpu"});
  reader.choice("sparse", {"none"});
}

}  // namespace engine

Options Options::from_file(const std::filesystem::path& path) {
  const formats::Json json = formats::read_json_file(path);
  if (!json.is_object())
    fail(ErrorKind::invalid_argument, "{} must hold a JSON object of options", path.string());
  Options options;
  engine::flatten(json, "", path.string(), options);
  return options;
}

}  // namespace octavo
