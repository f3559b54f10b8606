#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/os/mapped_file.h"
#include "formats/tensor.h"

namespace octavo::formats {

// Named tensors in mapped files. Each file format derives from it, and fills it in its constructor.
class TensorSet {
 public:
  TensorSet() = default;
  TensorSet(TensorSet&&) = default;
  virtual ~TensorSet() = default;

  bool contains(std::string_view name) const { return entries_.contains(name); }
  std::vector<std::string_view> tensor_names() const;

  // Throws if the tensor's type is not supported. Views stay valid while the object lives.
  std::optional<Tensor> tensor(std::string_view name) const;

  // A tensor whose elements are single bytes of this type, such as "U8". Empty if it is absent or of another
  // type.
  std::optional<Tensor> byte_tensor(std::string_view name, std::string_view type) const;

  // Throws unless the tensor holds integers of 32 or 64 bits.
  std::optional<std::vector<std::int64_t>> integers(std::string_view name) const;

  // Removes `prefix` from the names that have it.
  void strip_prefix(std::string_view prefix);

  // See MappedFile::evict.
  void evict(std::span<const std::byte> range) const;

 protected:
  struct Entry {
    Tensor tensor;
    std::string type;  // The safetensors name, such as "BF16". `tensor.type` is not set.
    std::string source;
  };
  using Entries = std::map<std::string, Entry, std::less<>>;

  // Returns 0 for an unsupported type.
  static std::size_t element_bytes(std::string_view type);

  std::vector<base::MappedFile> files_;
  Entries entries_;
};

}  // namespace octavo::formats
