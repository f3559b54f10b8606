#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "formats/tensor.h"

namespace octavo::formats {

// The tensors of a folder's model.safetensors, or of the shards that its index names.
class Safetensors {
 public:
  explicit Safetensors(const std::filesystem::path& folder);

  // Throws if the tensor's type is not supported. Views stay valid while the object lives.
  std::optional<Tensor> tensor(std::string_view name) const;
  std::vector<std::string_view> tensor_names() const;

  void evict(std::span<const std::byte> range) const;

 private:
  struct Entry {
    Tensor tensor;
    std::string unsupported_type;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  Entries open(const std::filesystem::path& path);
  void open_shards(const std::filesystem::path& index);

  std::vector<base::MappedFile> files_;
  Entries entries_;
};

}  // namespace octavo::formats
