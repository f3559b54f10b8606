#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "backend/cpu/cpu_backend.h"
#include "backend/openvino/settings.h"
#include "draft/tuner.h"
#include "model/pooling.h"
#include "octavo/options.h"
#include "options/table.h"

namespace octavo::engine {

struct StageSettings {
  int threads = 1;
  int chunk = 0;  // The most rows in a step; 0 is no limit.
};

// Which tokens of a prompt stay dense when sparse attention is on.
struct SparsePrompts {
  int min_tokens = options::kTable.sparse_min_prompt.default_value();  // A shorter prompt stays dense.
  int dense_tail = options::kTable.sparse_tail.default_value();        // So do this many at a prompt's end.
};

// The checked options, with their defaults filled in. A field that is unset depends on the model.
struct Settings {
  explicit Settings(const Options& given);

  // Gives the CPU backend its thread pool: the shared one, unless that is null or has too few threads.
  void start_threads(SharedThreads* shared);

  // Turns off the caches that hold weights, and refuses an option that asks for one.
  void keep_model_off_disk(const Options& given);

  StageSettings prefill, generate;
  bool model_chooses_chunk = false;  // Prefill's chunk was left out, and the backend allows any.
  bool model_chooses_kv = false;
  cpu::Settings cpu;
  std::optional<openvino::Settings> openvino;  // Set if that is the backend.
  std::optional<int> context;
  std::optional<int> max_prompt;
  int min_response;  // The tokens that a prompt must leave for its answer.
  std::optional<std::uint64_t> cache_memory;
  std::filesystem::path disk_cache;
  std::uint64_t disk_cache_size;
  std::filesystem::path chat_template_file;
  std::optional<model::Pooling::Kind> pooling;
  std::map<std::string, std::filesystem::path> adapters;  // By name. The default one has an empty name.
  std::filesystem::path mmproj;
  std::optional<int> picture_tokens;
  SparsePrompts sparse_prompts;
  std::string draft;  // "auto", "none", "recycle", "ngram", "mtp", or the name of a head or a model.
  draft::TreeShape draft_shape;
};

}  // namespace octavo::engine
