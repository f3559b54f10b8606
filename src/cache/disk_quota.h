#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string_view>

namespace octavo::cache {

inline constexpr std::string_view kPageFileSuffix = ".octavo-kv";

// Keeps the page files in a folder within a size limit, by deleting the least recently used. Threads may
// share it.
//
// Listing a large folder is slow. So each listing leaves a sixteenth of the limit free, and the next one
// comes when this process has written that much.
class DiskQuota {
 public:
  DiskQuota(std::filesystem::path folder, std::uint64_t limit_bytes);

  // What stays in the folder after a listing.
  std::uint64_t kept_bytes() const { return limit_bytes_ - headroom(); }

  // Call it after writing a file. The first call always lists the folder.
  void charge(std::uint64_t written_bytes);

 private:
  std::uint64_t headroom() const { return limit_bytes_ / 16; }
  void trim() const;

  std::filesystem::path folder_;
  std::uint64_t limit_bytes_;
  std::atomic<std::uint64_t> written_since_listing_;
};

}  // namespace octavo::cache
