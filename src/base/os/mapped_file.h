#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace octavo::base {

// Maps a whole file read-only. Its bytes keep their address when the object moves.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) noexcept;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

  // Faults all pages in now, which is much faster than one page fault at a time.
  void populate() const;

  // Takes the part of `range` that lies in this file out of resident memory. It stays readable.
  void evict(std::span<const std::byte> range) const;

 private:
  static void evict_pages(std::span<const std::byte> range);

  std::span<const std::byte> bytes_;
};

// Takes out of resident memory every shared read-only mapping of a file in `folder`, such as a library makes.
// It does so only on Linux.
void evict_mappings_in(const std::filesystem::path& folder);

}  // namespace octavo::base
