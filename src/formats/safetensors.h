#pragma once

#include <filesystem>

#include "formats/tensor_set.h"

namespace octavo::formats {

// The tensors of a folder's model.safetensors, or of the shards that its index names.
class Safetensors final : public TensorSet {
 public:
  explicit Safetensors(const std::filesystem::path& folder);

  static Safetensors of_file(const std::filesystem::path& path);

  static bool is_in(const std::filesystem::path& folder);

 private:
  Safetensors() = default;
  Entries open(const std::filesystem::path& path);
  void open_shards(const std::filesystem::path& index);
};

}  // namespace octavo::formats
