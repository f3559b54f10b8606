#include "cache/disk_quota.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "base/os/atomic_file.h"
#include "base/os/file_status.h"
#include "base/os/folder.h"

namespace octavo::cache {
namespace {

// Pages of format version 1 are never read, but they take room in the user's folder until they are deleted.
constexpr std::string_view kVersionOneSuffix = ".octavo-page";

constexpr std::size_t kMinStemLength =
    32 + 1 + 16;  // Two digests in hexadecimal, with a hyphen between them.

// Whether it names a page file with this suffix, or the temporary file of one. A user's copy of a page under
// another name is not one.
bool is_page_file(std::string_view name, std::string_view suffix) {
  const std::size_t stem = std::min(name.find_first_not_of("0123456789abcdef-"), name.size());
  const std::string_view rest = name.substr(stem);
  return stem >= kMinStemLength && rest.starts_with(suffix) &&
         (rest == suffix || rest.ends_with(base::kUnfinishedSuffix));
}

}  // namespace

DiskQuota::DiskQuota(std::filesystem::path folder, std::uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes), written_since_listing_(headroom()) {}

void DiskQuota::charge(std::uint64_t written_bytes) {
  if ((written_since_listing_ += written_bytes) < headroom()) return;
  written_since_listing_ = 0;
  trim();
}

void DiskQuota::trim() const {
  namespace fs = std::filesystem;
  struct Entry {
    bool is_readable_version;
    base::FileTime used;
    std::uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  base::for_each_file_name(folder_, [&](std::string_view name) {
    const bool is_current = is_page_file(name, kPageFileSuffix);
    if (!is_current && !is_page_file(name, kVersionOneSuffix)) return;
    const fs::path path = folder_ / name;
    Entry entry{is_current, base::last_use(path), fs::file_size(path, error), path};
    if (!error) entries.push_back(std::move(entry));
  });
  std::ranges::sort(entries, std::greater(),
                    [](const Entry& entry) { return std::tuple(entry.is_readable_version, entry.used); });
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > kept_bytes()) fs::remove(entry.path, error);
  }
}

}  // namespace octavo::cache
