#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/mapped_file.h"
#include "formats/tensor.h"

namespace octavo::formats {

// Named tensors in mapped files. Each format's constructor fills it.
class TensorSet {
 public:
  virtual ~TensorSet() = default;

  bool contains(std::string_view name) const { return entries_.contains(name); }
  std::vector<std::string_view> tensor_names() const;

  // Throws if the tensor's type is not supported. Views stay valid while the object lives.
  std::optional<Tensor> tensor(std::string_view name) const;

  // Throws unless the tensor holds integers of 32 or 64 bits.
  std::optional<std::vector<std::int64_t>> integers(std::string_view name) const;

  void evict(std::span<const std::byte> range) const;

 protected:
  struct Entry {
    Tensor tensor;
    std::string type;  // as safetensors names it; `tensor.type` holds only for a float type
    std::string source;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  // 0 for a type that is not read.
  static std::size_t element_bytes(std::string_view type);

  std::vector<base::MappedFile> files_;
  Entries entries_;
};

}  // namespace octavo::formats
