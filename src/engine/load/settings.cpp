#include "engine/load/settings.h"

#include "base/fail.h"
#include "base/os/system.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "engine/load/openvino_options.h"
#include "engine/load/option_names.h"
#include "formats/json.h"

namespace octavo {
namespace engine {
namespace {

constexpr int kMaxThreads = 1024;
constexpr std::uint64_t kLeastCachedWeights = std::uint64_t{64} << 20U;
constexpr int kDefaultPrefillChunk = 256;
constexpr int kDefaultGenerateChunk = 64;

// Defaults, then the top level, then the stage's own.
StageSettings read_stage(const OptionReader& reader, const std::string& name, StageSettings settings) {
  for (const std::string& prefix : {std::string(), name + "."}) {
    settings.threads = reader.number(prefix + "threads", 1, kMaxThreads).value_or(settings.threads);
    settings.chunk = reader.number(prefix + "chunk", 0, kMaxTokens).value_or(settings.chunk);
  }
  return settings;
}

void read_draft_options(const OptionReader& reader, Settings& settings) {
  std::string& draft = settings.draft;
  draft::TreeShape& shape = settings.draft_shape;
  draft = reader.text("draft").value_or(draft);
  if (const std::string lower = base::ascii_lower(draft); lower == "none" || lower == "ngram") draft = lower;
  shape.tokens = reader.number("draft_tokens", 1, draft::kMaxDraftTokens);
  shape.depth = reader.number("draft_depth", 1, draft::kMaxDraftTokens).value_or(shape.depth);
  if (draft == "none" && (shape.tokens || reader.text("draft_depth"))) {
    fail(ErrorKind::invalid_argument,
         "draft_tokens and draft_depth have no effect without a drafter; leave them out, or set draft");
  }
}

void read_sparse_options(const OptionReader& reader, Settings& settings) {
  if (reader.choice("sparse", {"none", "xattention"}) != 1) {
    for (const auto& entry : reader.values()) {
      if (entry.first.starts_with("sparse_"))
        fail(ErrorKind::invalid_argument, "{} has no effect without sparse xattention; add that",
             entry.first);
    }
    return;
  }
  if (settings.openvino) reader.refuse("sparse", "none on backend openvino, which has no sparse attention");
  cpu::SparseSettings& sparse = settings.cpu.sparse.emplace();
  sparse.as_published = reader.choice("sparse_selection", {"peak", "published"}) == 1;
  sparse.threshold = reader.share("sparse_threshold").value_or(sparse.threshold);
  if (const auto power = reader.choice("sparse_stride", {"2", "4", "8", "16"})) sparse.stride = 2 << *power;
  sparse.block = reader.number("sparse_block", 16, 4096)
                     .value_or(reader.number("page_tokens", 16, 4096).value_or(sparse.block));
  if (sparse.block % 16 != 0 && reader.text("sparse_block"))
    reader.refuse("sparse_block", "a multiple of 16");
  if (reader.text("page_tokens") && settings.cpu.page_tokens != sparse.block)
    reader.refuse("page_tokens", "left out, or equal to sparse_block: a page is a block");
  SparsePrompts& prompts = settings.sparse_prompts;
  prompts.least_tokens = reader.number("sparse_min_prompt", 0, kMaxTokens).value_or(prompts.least_tokens);
  prompts.dense_tail = reader.number("sparse_tail", 0, kMaxTokens).value_or(prompts.dense_tail);
}

void read_cpu_options(const OptionReader& reader, Settings& settings) {
  cpu::Settings& cpu = settings.cpu;
  cpu.weights =
      static_cast<cpu::WeightMode>(reader.choice("weights", {"auto", "q8", "q4", "native"}).value_or(0));
  cpu.kv = static_cast<cpu::KvType>(reader.choice("kv", {"f16", "f32", "q8"}).value_or(0));
  cpu.page_tokens = reader.number("page_tokens", 16, 4096).value_or(cpu.page_tokens);
  cpu.instruction_set = base::ascii_lower(reader.text("instruction_set").value_or("auto"));
  cpu.weight_cache = reader.cache_folder("weight_cache", "weights");
  cpu.least_cached_bytes = reader.values().contains("weight_cache") ? 0 : kLeastCachedWeights;
  cpu.weight_cache_size = reader.bytes("weight_cache_size").value_or(cpu.weight_cache_size);
  cpu.prefill_threads = settings.prefill.threads;
  cpu.generate_threads = settings.generate.threads;
  if (base::ascii_lower(reader.text("device").value_or("cpu")) != "cpu")
    reader.refuse("device", "CPU, unless backend is openvino");
}

void flatten(const formats::Json& object, const std::string& prefix, const std::string& source,
             Options& options) {
  for (const auto& item : object.items()) {
    const std::string key = prefix + item.key();
    const formats::Json& value = item.value();
    if (value.is_object() && prefix.empty()) {
      if (base::ascii_upper(key).ends_with("_CONFIG")) options.values[key] = kPropertyMap;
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
  const OptionReader reader(with_own_names(options.values));
  const bool is_openvino = reader.choice("backend", {"cpu", "openvino"}) == 1;
  check_names(reader.values(), is_openvino);
  const int cpus = base::usable_cpus();
  prefill = read_stage(reader, "prefill", {cpus, kDefaultPrefillChunk});
  generate = read_stage(reader, "generate", {cpus, kDefaultGenerateChunk});
  context = reader.number("context", 1, kMaxTokens);
  cache_memory = reader.bytes("cache_memory");
  disk_cache = reader.text("disk_cache").value_or("");
  disk_cache_size = reader.bytes("disk_cache_size").value_or(disk_cache_size);
  if (disk_cache.empty() && reader.text("disk_cache_size")) {
    fail(ErrorKind::invalid_argument, "disk_cache_size has no effect without disk_cache; name a folder too");
  }
  chat_template_file = reader.text("chat_template_file").value_or("");
  if (const auto kind = reader.choice("pooling", {"none", "last", "mean", "weighted_mean", "max", "first"}))
    pooling = static_cast<model::Pooling::Kind>(*kind);
  if (is_openvino) draft = "none";  // a static graph pays for a drafter's rows in every step
  read_draft_options(reader, *this);
  is_openvino ? read_openvino_options(reader, *this) : read_cpu_options(reader, *this);
  read_sparse_options(reader, *this);
}

}  // namespace engine

Options Options::from_file(const std::filesystem::path& path) {
  const formats::Json json = formats::read_json_file(path);
  if (!json.is_object())
    fail(ErrorKind::invalid_argument, "{} must hold a JSON object of options", path.string());
  Options options;
  engine::flatten(json, "", path.string(), options);
  options.values = engine::with_own_names(options.values);  // so that a flag can win over any spelling
  return options;
}

}  // namespace octavo
