#include "base/os/descriptor.h"

#include <unistd.h>

#include <cerrno>

namespace octavo::base {

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

bool Descriptor::write_all(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

}  // namespace octavo::base
