#include "base/os/mapped_file.h"

#include <sys/mman.h>

#include <cstdio>
#include <fstream>
#include <string>

namespace octavo::base {

void MappedFile::populate() const {
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which headers before Linux 5.14 lack.
  for (const int advice : {MADV_HUGEPAGE, kPopulateRead})
    ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), advice);
}

void evict_mappings_in(const std::filesystem::path& folder) {
  std::error_code error;
  const std::string inside = " " + std::filesystem::canonical(folder, error).string() + "/";
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; !error && std::getline(mappings, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    if (line.find(inside) == line.npos || line.find(" r--s ") == line.npos) continue;
    if (std::sscanf(line.c_str(), "%p-%p", &begin, &end) != 2) continue;
    ::madvise(begin, static_cast<std::byte*>(end) - static_cast<std::byte*>(begin), MADV_DONTNEED);
  }
}

}  // namespace octavo::base
