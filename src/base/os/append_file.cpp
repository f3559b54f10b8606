#include "base/os/append_file.h"

#include <utility>

namespace octavo::base {

AppendFile::AppendFile(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  check(descriptor_.open_for_appending(path_));
}

std::uint64_t AppendFile::size() const {
  std::uint64_t size = 0;
  check(descriptor_.read_size(size));
  return size;
}

void AppendFile::append(std::string_view bytes) {
  check(descriptor_.write_all(std::as_bytes(std::span(bytes))));
}

void AppendFile::clear() { check(descriptor_.truncate()); }

void AppendFile::publish_as(const std::filesystem::path& destination) {
  check(descriptor_.flush_to_disk());
  descriptor_ = Descriptor();
  check(replace_file(path_.native(), destination));
}

void AppendFile::check(std::error_code error) const {
  if (error) throw std::filesystem::filesystem_error("cannot write", path_, error);
}

}  // namespace octavo::base
