#include "formats/byte_reader.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"

namespace octavo::formats {

std::span<const std::byte> ByteReader::take(std::uint64_t count) {
  if (count > rest_.size()) refuse();
  const std::span<const std::byte> taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

std::string_view ByteReader::text(std::uint64_t count) {
  return {reinterpret_cast<const char*>(take(count).data()), count};
}

std::string_view ByteReader::line() {
  const std::string_view result = text(std::ranges::find(rest_, std::byte{'\n'}) - rest_.begin());
  take(1);
  return result;
}

std::uint64_t ByteReader::number(int bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, take(bytes).data(), bytes);
  return value;
}

void ByteReader::refuse() const {
  fail(ErrorKind::bad_file, "{} is truncated or damaged; download it again", source_);
}

}  // namespace octavo::formats
