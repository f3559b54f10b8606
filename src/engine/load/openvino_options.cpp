#include "engine/load/openvino_options.h"

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "engine/load/option_names.h"

namespace octavo::engine {
namespace {

constexpr int kMaxRows = 1 << 16;
constexpr int kRowsWithDrafter = 4;  // on a CPU they cost little more than one

// Those whose keys are `prefix` and a name.
openvino::Properties properties_under(const OptionReader& reader, const std::string& prefix) {
  openvino::Properties properties;
  for (const auto& [key, value] : reader.values()) {
    if (!key.starts_with(prefix) || key == "PREFILL_CONFIG" || key == "GENERATE_CONFIG") continue;
    const std::string name = key.substr(prefix.size());
    if (is_property(name)) properties[name] = value == "true" ? "YES" : value == "false" ? "NO" : value;
  }
  return properties;
}

void read_stage(const OptionReader& reader, const std::string& name, openvino::StageSettings& stage) {
  for (const std::string& prefix : {std::string(), name + "."}) {
    stage.device = base::ascii_upper(reader.text(prefix + "device").value_or(stage.device));
    if (const auto kv = reader.choice(prefix + "kv", {"f16", "f32"}))
      stage.kv = static_cast<openvino::KvType>(*kv);
    for (const auto& [key, value] : properties_under(reader, prefix)) stage.overrides[key] = value;
  }
  const std::string map = base::ascii_upper(name) + "_CONFIG";
  const auto marker = reader.text(map);
  if (marker && *marker != kPropertyMap) reader.refuse(map, "a JSON object of properties");
  if (openvino::Properties given = properties_under(reader, map + "."); marker || !given.empty())
    stage.replacement = std::move(given);
}

void read_limits(const OptionReader& reader, Settings& settings) {
  settings.max_prompt = reader.number("max_prompt_len", 1, kMaxTokens / 2);
  const auto response = reader.number("min_response_len", 1, kMaxTokens / 2);
  settings.min_response = response.value_or(1);
  if (settings.max_prompt && response && !settings.context)
    settings.context = *settings.max_prompt + *response;
}

// Generation's graphs are as wide as its chunk whatever they carry, so the top-level chunk is prefill's
// alone.
void read_rows(const OptionReader& reader, Settings& settings, openvino::Settings& own) {
  std::optional<int> chunk = reader.number("chunk", 0, kMaxRows);
  if (const auto stage = reader.number("prefill.chunk", 0, kMaxRows)) chunk = stage;
  if (reader.choice("prefill.hint", {"dynamic", "static"}) == 1) {
    if (chunk > 0) {
      fail(ErrorKind::invalid_argument,
           "the prefill hint STATIC never cuts a prompt, so a chunk of {} has no effect; leave one of them "
           "out",
           *chunk);
    }
    chunk = 0;
  }
  if (chunk == 0) chunk = reader.number("max_prompt_len", 1, kMaxRows).value_or(0);
  settings.prefill.chunk = own.prefill.rows = chunk.value_or(own.prefill.rows);
  settings.generate.chunk = own.generate.rows =
      reader.number("generate.chunk", 1, kMaxRows)
          .value_or(
              settings.draft == "none" ? 1 : settings.draft_shape.tokens.value_or(kRowsWithDrafter - 1) + 1);
  own.generate.one_graph = reader.choice("generate.hint", {"fast_compile", "best_perf"}) == 1;
}

}  // namespace

void read_openvino_options(const OptionReader& reader, Settings& settings) {
  openvino::Settings& own = settings.openvino.emplace();
  read_stage(reader, "prefill", own.prefill);
  read_stage(reader, "generate", own.generate);
  own.prefill.threads = settings.prefill.threads;
  own.generate.threads = settings.generate.threads;
  read_limits(reader, settings);
  read_rows(reader, settings, own);
  own.weights = static_cast<openvino::WeightMode>(
      reader.choice("weights", {"auto", "q8", "q4", "native", "f16", "f32"}).value_or(0));
  own.page_tokens = reader.number("page_tokens", 16, 4096).value_or(own.page_tokens);
  own.pad_token = reader.number("pad_token_id", 0, kMaxTokens).value_or(0);
  own.cache_dir = reader.cache_folder("cache_dir", "openvino");
}

}  // namespace octavo::engine
