#include "backend/openvino/graph_cache.h"

#include <algorithm>
#include <vector>

#include "base/os/file_status.h"
#include "base/os/folder.h"

namespace octavo::openvino {
namespace {

namespace fs = std::filesystem;

constexpr const char* kGraphFolderSuffix = ".octavo-graphs";

std::uint64_t bytes_in_folder(const fs::path& folder) {
  std::uint64_t total = 0;
  base::for_each_file_name(folder, [&](std::string_view name) {
    std::error_code gone;
    const std::uint64_t size = fs::file_size(folder / name, gone);
    total += gone ? 0 : size;
  });
  return total;
}

}  // namespace

GraphCache::GraphCache(const fs::path& root, const base::Digest& key, std::uint64_t limit_bytes)
    : folder_(root / (base::to_hex(key) + kGraphFolderSuffix)), limit_bytes_(limit_bytes) {
  base::set_last_use(folder_);
}

void GraphCache::trim() const {
  std::error_code ignored;
  std::vector<std::pair<base::FileTime, fs::path>> by_last_use;
  const fs::path root = folder_.parent_path();
  base::for_each_file_name(root, [&](std::string_view name) {
    const fs::path path = root / name;
    if (path.extension() == kGraphFolderSuffix) by_last_use.emplace_back(base::last_use(path), path);
  });
  std::ranges::sort(by_last_use, std::greater());
  std::uint64_t kept = 0;
  bool is_full = false;
  for (const auto& entry : by_last_use) {
    const std::uint64_t size = bytes_in_folder(entry.second);
    // A folder that could never fit does not push the others out.
    is_full = is_full || (size <= limit_bytes_ && kept + size > limit_bytes_);
    if (is_full || size > limit_bytes_) {
      fs::remove_all(entry.second, ignored);
    } else {
      kept += size;
    }
  }
}

}  // namespace octavo::openvino
