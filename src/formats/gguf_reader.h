#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/fail.h"

namespace octavo::formats {

// Walks through a GGUF file's header, and throws rather than pass its end.
class GgufReader {
 public:
  GgufReader(std::string_view bytes, std::string_view source) : rest_(bytes), source_(source) {}

  std::string_view rest() const { return rest_; }

  // Checks a count from the file before anything is allocated or looped over for it.
  void expect(std::uint64_t count, std::size_t bytes_each) const {
    if (count > rest_.size() / bytes_each) {
      fail(ErrorKind::bad_file, "{} is truncated or damaged: its header runs past its end; download it again",
           source_);
    }
  }

  std::string_view take(std::uint64_t count, std::size_t bytes_each = 1) {
    expect(count, bytes_each);
    const std::string_view taken = rest_.substr(0, count * bytes_each);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <class Number>
  Number read() {
    Number number;
    std::memcpy(&number, take(sizeof(Number)).data(), sizeof(Number));
    return number;
  }

  std::string_view read_string() { return take(read<std::uint64_t>()); }

  [[noreturn]] void damaged(std::string_view what) const {
    fail(ErrorKind::bad_file, "{} is damaged: {}; download it again", source_, what);
  }

 private:
  std::string_view rest_;
  std::string_view source_;
};

}  // namespace octavo::formats
