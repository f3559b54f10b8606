#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace octavo::formats {

// Little-endian numbers and runs of bytes, one after the other. It throws where they end too soon.
class ByteReader {
 public:
  ByteReader(std::span<const std::byte> bytes, std::string_view source, std::uint64_t start = 0)
      : rest_(bytes), source_(source) {
    take(start);
  }

  std::span<const std::byte> take(std::uint64_t count);
  std::string_view text(std::uint64_t count);
  std::string_view line();  // without its end
  std::uint64_t number(int bytes);
  bool empty() const { return rest_.empty(); }

  [[noreturn]] void refuse() const;

 private:
  std::span<const std::byte> rest_;
  std::string_view source_;
};

}  // namespace octavo::formats
