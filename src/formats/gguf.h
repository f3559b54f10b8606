#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "formats/model_source.h"
#include "formats/tensor.h"

namespace octavo::formats {

// A GGUF file's metadata and tensors. Given any part of a split model, it opens all the parts. Views stay
// valid while the object lives.
class GgufFile {
 public:
  explicit GgufFile(const ModelSource& source);
  GgufFile(GgufFile&&) noexcept;
  ~GgufFile();

  const std::filesystem::path& path() const;

  bool is_array(std::string_view key) const;

  // Each is empty if the key is absent, and throws if its value has another type.
  std::optional<std::int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<bool> boolean(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;
  std::vector<std::int64_t> integers(std::string_view key) const;
  std::vector<bool> booleans(std::string_view key) const;
  std::vector<float> numbers(std::string_view key) const;
  std::vector<std::string_view> strings(std::string_view key) const;

  // Throws if the tensor's type is not supported. Opening the file does not, so its tokenizer can still be
  // read.
  std::optional<Tensor> tensor(std::string_view name) const;
  std::vector<std::string_view> tensor_names() const;

  std::vector<std::filesystem::path> parts() const;    // There are none in memory.
  void evict(std::span<const std::byte> range) const;  // See MappedFile::evict.

 private:
  struct Contents;
  std::unique_ptr<Contents> contents_;
  std::vector<std::unique_ptr<Contents>> later_parts_;
};

}  // namespace octavo::formats
