#pragma once

#include <algorithm>
#include <filesystem>
#include <span>

#include "base/digest.h"
#include "base/os/atomic_file.h"

// Both stored forms of KV end with a digest of all the bytes before it.
namespace octavo::cache {

// The file appears under its name at `commit`, or not at all.
class ChecksummedWriter {
 public:
  explicit ChecksummedWriter(const std::filesystem::path& path) : file_(path) {}

  // Takes any contiguous range of trivially copyable elements.
  template <class Range>
  void write(const Range& range) {
    hasher_.add(range);
    file_.write(std::as_bytes(std::span(range)));
  }

  void commit(base::AtomicFile::Durability durability) {
    write(hasher_.digest());
    file_.commit(durability);
  }

 private:
  base::AtomicFile file_;
  base::Hasher hasher_;
};

inline bool has_valid_checksum(std::span<const std::byte> file) {
  if (file.size() < sizeof(base::Digest)) return false;
  const base::Digest digest = base::Hasher().add(file.first(file.size() - sizeof(base::Digest))).digest();
  return std::ranges::equal(file.last(sizeof(digest)), std::as_bytes(std::span(digest)));
}

}  // namespace octavo::cache
