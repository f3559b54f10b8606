#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/backend.h"
#include "backend/cpu/kernels/kernels.h"
#include "base/thread_pool.h"
#include "model/model.h"

namespace octavo::cpu {

enum class WeightMode {
  automatic,  // q8 for float matrices; quantised ones stay as stored
  q8,
  q4,
  native,
};

// XAttention.
struct SparseSettings {
  int block = 64;  // a multiple of 16
  int stride = 8;  // divides 16
  float threshold = 0.9F;
  bool as_published = false;
};

struct Settings {
  WeightMode weights = WeightMode::automatic;
  KvType kv = KvType::f16;
  int page_tokens = 32;                  // a multiple of 16
  std::string instruction_set = "auto";  // or one that this processor has
  int prefill_threads = 1;               // for a batch with any prefill segment
  int generate_threads = 1;
  std::shared_ptr<base::ThreadPool> pool;  // with threads enough for both; if null, it makes its own
  std::optional<SparseSettings> sparse;    // its block takes the place of page_tokens
  std::filesystem::path weight_cache;      // a folder, or empty
  std::uint64_t least_cached_bytes = 0;    // smaller weights are not worth a file
  std::uint64_t weight_cache_size = std::uint64_t{32} << 30U;
  std::function<void(const std::string&)> on_warning;
};

// Copies the weights into the layout of its kernels, so `model` need not outlive it. It may be a head.
std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings);

}  // namespace octavo::cpu
