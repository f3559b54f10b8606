#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace octavo::base {

// A whole file, read-only. Its bytes keep their address when the object moves.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // Maps all its pages now, which is much faster than one fault at a time.
  void populate() const;

  // Takes the part of `range` that lies in this file out of resident memory. It stays readable.
  void evict(std::span<const std::byte> range) const;

 private:
  std::span<const std::byte> bytes_;
};

// As evict, for all that a library has mapped read-only from the files in a folder.
void evict_mappings_in(const std::filesystem::path& folder);

}  // namespace octavo::base
