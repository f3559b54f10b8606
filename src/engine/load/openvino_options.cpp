#include "engine/load/openvino_options.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "options/properties.h"

namespace octavo::engine {
namespace {

using options::kTable;

// On a CPU, a graph with this many more rows costs little more than a graph with one row.
constexpr int kDefaultDraftRows = 3;
// By the NPU compiler's estimate, chunks of 256 take about 7% longer. Larger ones would slow a short prompt.
constexpr int kNpuChunk = 512;

// 0 means that the graphs are fitted to each prompt.
int prefill_graph_rows(const options::Reader& reader, const Settings& settings) {
  constexpr auto kStage = options::Stage::prefill;
  if (reader.get(kTable.prefill_hint) == options::PrefillHint::whole_prompt) {
    if (const int chunk = reader.find(kTable.chunk, kStage).value_or(0); chunk > 0) {
      fail(ErrorKind::invalid_argument,
           "the prefill hint STATIC never cuts a prompt, so a chunk of {} has no effect; leave one of them "
           "out",
           chunk);
    }
  } else if (!reader.find(kTable.chunk, kStage) && reader.get(kTable.device, kStage).starts_with("NPU")) {
    return kNpuChunk;
  } else if (const int chunk = reader.get(kTable.chunk, kStage); chunk > 0) {
    return chunk;
  }
  if (settings.max_prompt > options::kMaxGraphRows)
    reader.refuse(kTable.max_prompt_len,
                  fmt::format("at most {} if prompts are not cut into chunks", options::kMaxGraphRows));
  return settings.max_prompt.value_or(0);
}

// A static graph computes all its rows, however few hold tokens, so the top-level chunk does not apply.
int generate_graph_rows(const options::Reader& reader, const Settings& settings) {
  const int draft_rows =
      settings.draft == "none" ? 0 : settings.draft_shape.tokens.value_or(kDefaultDraftRows);
  return reader.find_exactly(kTable.chunk, options::Stage::generate).value_or(1 + draft_rows);
}

openvino::StageSettings read_openvino_stage(const options::Reader& reader, options::Stage stage,
                                            const StageSettings& common) {
  openvino::StageSettings own;
  own.device = reader.get(kTable.device, stage);
  own.rows = common.chunk;
  own.kv = reader.get(kTable.kv, stage);
  own.threads = common.threads;
  own.replacement = options::replacing_properties(reader.values(), stage);
  own.overrides = options::added_properties(reader.values(), stage);
  return own;
}

}  // namespace

void read_openvino_options(const options::Reader& reader, const Options& given, Settings& settings) {
  settings.prefill.chunk = prefill_graph_rows(reader, settings);
  settings.generate.chunk = generate_graph_rows(reader, settings);
  openvino::Settings& own = settings.openvino.emplace();
  own.prefill = read_openvino_stage(reader, options::Stage::prefill, settings.prefill);
  own.generate = read_openvino_stage(reader, options::Stage::generate, settings.generate);
  own.generate.one_graph = reader.get(kTable.generate_hint) == options::GenerateHint::best_perf;
  own.weights = reader.get(kTable.weights);
  own.page_tokens = reader.get(kTable.page_tokens);
  own.pad_token = reader.get(kTable.pad_token_id);
  own.expected_prompt = settings.max_prompt.value_or(
      std::min(own.expected_prompt, settings.context.value_or(options::kMaxTokens)));
  own.cache_dir = reader.get(kTable.cache_dir);
  own.cache_dir_size = reader.get(kTable.cache_dir_size);
  own.on_compile = given.on_compile;
  if (given.on_warning && !reader.unused_devices().empty()) {
    given.on_warning(
        fmt::format("the options for {} have no effect, since the device is {}; set device to use them",
                    fmt::join(reader.unused_devices(), " and "), own.generate.device));
  }
}

}  // namespace octavo::engine
