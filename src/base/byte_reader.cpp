#include "base/byte_reader.h"

#include "base/fail.h"

namespace octavo::base {

std::span<const std::byte> ByteReader::take_last(std::uint64_t count) {
  require(count);
  const std::span<const std::byte> taken = rest_.last(count);
  rest_ = rest_.first(rest_.size() - count);
  return taken;
}

std::string_view ByteReader::read_line() {
  const std::size_t length = as_text(rest_).find('\n');
  if (length == std::string_view::npos) fail_truncated();
  return as_text(take(length + 1).first(length));
}

void ByteReader::fail_damaged(std::string_view cause) const {
  fail(ErrorKind::bad_file, "{} is damaged: {}; {}", source_, cause, remedy_);
}

void ByteReader::fail_truncated() const {
  fail(ErrorKind::bad_file, "{} is truncated or damaged: its contents run past its end; {}", source_,
       remedy_);
}

}  // namespace octavo::base
