#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "backend/cpu/cpu_backend.h"
#include "backend/openvino/settings.h"
#include "draft/tuner.h"
#include "model/pooling.h"
#include "octavo/options.h"

namespace octavo::engine {

struct StageSettings {
  int threads = 1;
  int chunk = 0;  // the most rows in a step; 0 is no limit
};

// Which rows of a prompt attend sparsely, if the backend can.
struct SparsePrompts {
  int least_tokens = 2048;  // a shorter prompt would gain too little
  int dense_tail = 128;
};

// Options, checked. What is unset depends on the model.
struct Settings {
  explicit Settings(const Options& options);

  StageSettings prefill, generate;
  cpu::Settings cpu;
  std::optional<openvino::Settings> openvino;  // if that is the backend
  std::optional<int> context;
  std::optional<int> max_prompt;
  int min_response = 1;  // the room that a prompt must leave
  std::optional<std::uint64_t> cache_memory;
  std::filesystem::path disk_cache;
  std::uint64_t disk_cache_size = std::uint64_t{10} << 30U;
  std::filesystem::path chat_template_file;
  std::optional<model::Pooling::Kind> pooling;
  SparsePrompts sparse_prompts;
  std::string draft = "ngram";  // or "none", or a model
  draft::TreeShape draft_shape;
};

}  // namespace octavo::engine
