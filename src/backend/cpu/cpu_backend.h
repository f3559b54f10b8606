#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "backend/cpu/kernels/kernels.h"
#include "base/os/system.h"
#include "base/thread_pool.h"
#include "model/model.h"
#include "options/table.h"

namespace octavo::cpu {

using options::WeightMode;

// Whoever asks for the weights as stored wants accuracy before speed.
constexpr KvType to_kv_type(options::KvType type, WeightMode weights) {
  switch (type) {
    case options::KvType::f16:
      return KvType::f16;
    case options::KvType::f32:
      return KvType::f32;
    case options::KvType::q8:
      return KvType::q8;
    case options::KvType::k16v8:
      return KvType::k16v8;
    case options::KvType::automatic:
      break;
  }
  return weights == WeightMode::native ? KvType::f16 : KvType::k16v8;
}

// The settings of XAttention, the method of sparse prefill.
struct SparseSettings {
  int block = options::kTable.sparse_block.default_value();    // A multiple of 16.
  int stride = options::kTable.sparse_stride.default_value();  // A divisor of 16.
  float threshold = options::kTable.sparse_threshold.default_value();
  bool as_published = false;  // Choose blocks as the paper does, and not by their peak scores.
};

struct Settings {
  WeightMode weights = options::kTable.weights.default_value();
  KvType kv = to_kv_type(options::kTable.kv.default_value(), weights);
  int page_tokens = options::kTable.page_tokens.default_value();  // A multiple of 16.
  std::string instruction_set{options::kTable.instruction_set.default_value()};
  int prefill_threads = 1;  // For a batch with any prefill segment.
  int generate_threads = 1;
  std::shared_ptr<base::ThreadPool> pool;  // Large enough for both stages. If null, the backend makes one.
  std::optional<SparseSettings> sparse;    // Its block size replaces page_tokens.
  std::filesystem::path weight_cache;      // The folder for packed weights, or empty.
  std::uint64_t min_cached_bytes = 0;      // Smaller weights are not worth a file.
  std::uint64_t weight_cache_size = options::kTable.weight_cache_size.default_value();
  std::size_t memory_bytes = base::usable_memory();  // Larger weights run from the weight cache.
  // For a head: its model's backend, which lends an assistant its KV cache, and on the CPU an MTP head its LM
  // head.
  backend::Backend* target = nullptr;
  std::function<void(const std::string&)> on_warning;
  std::function<void(std::uint64_t, std::uint64_t)> on_pack;  // As in Options.
  std::function<void(int, int)> on_calibrate;                 // Likewise.
};

// Empty if the kernels can run the model.
std::optional<std::string> why_unsupported(const model::ModelSpec& spec);

// Copies the weights into the layout of its kernels, so `model` need not outlive it. `model` may be an
// EAGLE-3 head.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

}  // namespace octavo::cpu
