#pragma once

#include <optional>

#include "backend/cpu/cpu_backend.h"
#include "base/os/atomic_file.h"
#include "base/os/mapped_file.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"
#include "octavo/hub.h"

namespace octavo::cpu {

// One model's packed weights as a file, so that a later start maps them and packs nothing. Processes may
// share the folder. A problem with it causes a miss or a warning, and never an error.
//
// A file is the weights, the path of their model, and a Trailer with a checksum. Its modification time says
// when it was last used.
class WeightCache {
 public:
  // `kernels` make the weights, and `contents` tells this file from the model's others.
  WeightCache(const Settings& settings, const model::Model& model, std::size_t bytes, const Kernels& kernels,
              std::string_view contents);

  bool is_used() const { return !path_.empty(); }

  std::optional<base::MappedFile> open(
      base::ThreadPool& pool) const;  // The weights are at the start of the mapping.
  void save(std::span<const std::byte> weights, base::ThreadPool& pool) const;

  // Saves weights that do not fit in memory, and maps them. Each call of `pack_more` returns how many bytes
  // at the start of `memory` are finished, and those are given back to the system once they are written.
  base::MappedFile save_while_packing(base::LazyMemory& memory,
                                      const std::function<std::size_t()>& pack_more) const;

 private:
  void finish_file(base::AtomicFile& file, const base::Digest& checksum) const;

  // Deletes files whose model has gone, and then the least recently used until this model's fits the limit.
  void trim() const;

  const Settings& settings_;
  std::size_t bytes_;
  std::string source_;
  std::filesystem::path path_;  // Empty if nothing is to be cached.
  base::Digest key_{};
};

std::vector<PackedWeights> list_packed_weights(const std::filesystem::path& folder);

}  // namespace octavo::cpu
