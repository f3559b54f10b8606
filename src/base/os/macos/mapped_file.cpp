#include "base/os/mapped_file.h"

#include <sys/mman.h>

namespace octavo::base {

void MappedFile::populate() const {
  ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_WILLNEED);
}

void evict_mappings_in(const std::filesystem::path& /*folder*/) {}

}  // namespace octavo::base
