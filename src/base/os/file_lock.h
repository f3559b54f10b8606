#pragma once

#include <filesystem>

#include "base/os/descriptor.h"

namespace octavo::base {

// Waits for an exclusive lock of the kind that huggingface_hub uses, and holds it while it lives. The
// file and its folders are created if missing. Failures throw filesystem_error.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);

  static bool is_held(const std::filesystem::path& path);  // By anyone. It does not wait.

 private:
  Descriptor descriptor_;
};

}  // namespace octavo::base
