#include "engine/load/settings.h"

#include "base/fail.h"
#include "base/os/topology.h"
#include "base/os/user_path.h"
#include "base/unicode.h"
#include "engine/load/openvino_options.h"
#include "options/paths.h"
#include "options/reader.h"

namespace octavo::engine {
namespace {

using options::kTable;

// Smaller weights are packed too quickly to be worth a file, unless the user names a folder.
constexpr std::uint64_t kMinCachedWeights = std::uint64_t{64} << 20U;

void read_cache_options(const options::Reader& reader, Settings& settings) {
  settings.cache_memory = reader.find(kTable.cache_memory);
  settings.disk_cache = reader.get(kTable.disk_cache);
  settings.disk_cache_size = reader.get(kTable.disk_cache_size);
  if (!reader.find(kTable.disk_cache) && reader.find(kTable.disk_cache_size))
    fail(ErrorKind::invalid_argument, "disk_cache_size has no effect without disk_cache; name a folder too");
}

void read_draft_options(const options::Reader& reader, Settings& settings) {
  settings.draft = reader.get(kTable.draft);
  // Any other value is a path or a hub name, whose case matters.
  for (const char* name : {"auto", "recycle", "ngram", "mtp"}) {
    if (base::ascii_lower(settings.draft) == name) settings.draft = name;
  }
  settings.draft = options::means_none(settings.draft) ? "none" : base::expand_path(settings.draft);
  settings.draft_shape = {.tokens = reader.find(kTable.draft_tokens),
                          .depth = reader.get(kTable.draft_depth)};
  if (settings.draft == "none" && (settings.draft_shape.tokens || reader.find(kTable.draft_depth))) {
    fail(ErrorKind::invalid_argument,
         "draft_tokens and draft_depth have no effect without a drafter; leave them out, or set draft");
  }
}

void read_adapters_and_tower(const options::Reader& reader, const Options& given, Settings& settings) {
  for (const auto& [name, path] : given.adapters) {
    if (name.empty())
      fail(ErrorKind::invalid_argument, "an adapter has no name; name it, or give it as lora");
    settings.adapters[name] = base::expand_path(path);
  }
  if (const auto path = reader.find(kTable.lora); path && !options::means_none(*path))
    settings.adapters[""] = base::expand_path(*path);
  if (const auto path = reader.find(kTable.mmproj); path && !options::means_none(*path))
    settings.mmproj = base::expand_path(*path);
  settings.picture_tokens = reader.find(kTable.picture_tokens);
}

void read_sparse_options(const options::Reader& reader, Settings& settings) {
  if (reader.get(kTable.sparse) == options::SparseMethod::none) {
    for (const auto& entry : reader.values()) {
      if (entry.first.starts_with("sparse_"))
        fail(ErrorKind::invalid_argument, "{} has no effect without sparse xattention; add that",
             entry.first);
    }
    return;
  }
  if (settings.openvino)
    reader.refuse(kTable.sparse, "none on backend openvino, which has no sparse attention");
  cpu::SparseSettings& sparse = settings.cpu.sparse.emplace();
  sparse.as_published = reader.get(kTable.sparse_selection) == options::SparseSelection::published;
  sparse.threshold = reader.get(kTable.sparse_threshold);
  sparse.stride = reader.get(kTable.sparse_stride);
  sparse.block = reader.get(kTable.sparse_block);
  if (const std::optional<int> page = reader.find(kTable.page_tokens)) {
    if (reader.find(kTable.sparse_block) && sparse.block != *page)
      reader.refuse(kTable.page_tokens, "left out, or equal to sparse_block: a page is a block");
    sparse.block = *page;
  }
  settings.sparse_prompts.min_tokens = reader.get(kTable.sparse_min_prompt);
  settings.sparse_prompts.dense_tail = reader.get(kTable.sparse_tail);
}

// On OpenVINO too, the host calibrates weights and runs recurrences.
void read_host_options(const options::Reader& reader, const Options& given, Settings& settings) {
  cpu::Settings& cpu = settings.cpu;
  cpu.weight_cache = reader.get(kTable.weight_cache);
  cpu.min_cached_bytes = reader.find(kTable.weight_cache) ? 0 : kMinCachedWeights;
  cpu.weight_cache_size = reader.get(kTable.weight_cache_size);
  cpu.prefill_threads = settings.prefill.threads;
  cpu.generate_threads = settings.generate.threads;
  cpu.on_warning = given.on_warning;
  cpu.on_pack = given.on_pack;
  cpu.on_calibrate = given.on_calibrate;
}

void read_cpu_options(const options::Reader& reader, Settings& settings) {
  settings.prefill.chunk = reader.get(kTable.chunk, options::Stage::prefill);
  settings.model_chooses_chunk = !reader.find(kTable.chunk, options::Stage::prefill);
  settings.generate.chunk = reader.get(kTable.chunk, options::Stage::generate);
  cpu::Settings& cpu = settings.cpu;
  cpu.weights = reader.get(kTable.weights);
  cpu.kv = cpu::to_kv_type(reader.get(kTable.kv), cpu.weights);
  settings.model_chooses_kv = reader.get(kTable.kv) == options::KvType::automatic;
  cpu.page_tokens = reader.get(kTable.page_tokens);
  cpu.instruction_set = reader.get(kTable.instruction_set);
  if (reader.get(kTable.device) != "CPU") reader.refuse(kTable.device, "CPU, unless backend is openvino");
}

}  // namespace

Settings::Settings(const Options& given) {
  const options::Reader reader(given.values);
  const int cpus = base::usable_cpus();
  prefill.threads = reader.find(kTable.threads, options::Stage::prefill).value_or(cpus);
  generate.threads = reader.find(kTable.threads, options::Stage::generate).value_or(cpus);
  context = reader.find(kTable.context);
  max_prompt = reader.find(kTable.max_prompt_len);
  min_response = reader.get(kTable.min_response_len);
  if (!context && max_prompt && reader.find(kTable.min_response_len)) context = *max_prompt + min_response;
  if (const auto file = reader.find(kTable.chat_template_file); file && !options::means_none(*file))
    chat_template_file = base::expand_path(*file);
  pooling = reader.find(kTable.pooling);
  read_cache_options(reader, *this);
  read_draft_options(reader, *this);
  read_adapters_and_tower(reader, given, *this);
  read_host_options(reader, given, *this);
  if (reader.backend() == options::BackendKind::openvino) {
    read_openvino_options(reader, given, *this);
  } else {
    read_cpu_options(reader, *this);
  }
  read_sparse_options(reader, *this);
}

void Settings::keep_model_off_disk(const Options& given) {
  const auto refuse_if = [](bool is_asked_for, std::string_view key) {
    if (!is_asked_for) return;
    fail(ErrorKind::invalid_argument, "{} would write a model in memory to the disk; leave it out", key);
  };
  const options::Reader reader(given.values);
  refuse_if(reader.find(kTable.weight_cache) && !cpu.weight_cache.empty(), "weight_cache");
  cpu.weight_cache.clear();
  if (!openvino) return;
  refuse_if(reader.find(kTable.cache_dir) && !openvino->cache_dir.empty(), "cache_dir");
  openvino->cache_dir.clear();
  for (openvino::StageSettings* stage : {&openvino->prefill, &openvino->generate}) {
    for (const auto& [name, value] : openvino::effective_properties(*stage, *openvino))
      refuse_if(name.ends_with("CACHE_DIR") && !value.empty(), name);
    // The NPU's driver has a cache of compiled graphs too.
    if (openvino::executing_device(*stage).starts_with("NPU"))
      stage->overrides["NPU_BYPASS_UMD_CACHING"] = "YES";
  }
}

void Settings::start_threads(SharedThreads* shared) {
  SharedThreads own;
  SharedThreads& source = shared != nullptr ? *shared : own;
  const int threads = std::max(prefill.threads, generate.threads);
  const std::lock_guard guard(source.mutex_);
  if (!source.pool_ || source.pool_->size() < threads)
    source.pool_ = std::make_shared<base::ThreadPool>(threads);
  cpu.pool = source.pool_;
}

}  // namespace octavo::engine
