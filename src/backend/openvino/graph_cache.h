#pragma once

#include <cstdint>
#include <filesystem>

#include "base/digest.h"

namespace octavo::openvino {

// A folder within cache_dir, in which OpenVINO keeps the compiled graphs of one stage of one model.
//
// OpenVINO neither limits its cache nor records when it reads a file. So these folders are the unit of
// eviction, and other programs' files in cache_dir are neither counted nor deleted. Nothing here throws for
// a folder that cannot be read or written.
class GraphCache {
 public:
  // Marks the folder as just used. `key` tells it from the others in `root`.
  GraphCache(const std::filesystem::path& root, const base::Digest& key, std::uint64_t limit_bytes);

  const std::filesystem::path& folder() const { return folder_; }

  // Deletes the folders that were used longest ago, until the rest are within the limit.
  void trim() const;

 private:
  std::filesystem::path folder_;
  std::uint64_t limit_bytes_;
};

}  // namespace octavo::openvino
