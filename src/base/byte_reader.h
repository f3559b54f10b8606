#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace octavo::base {

static_assert(std::endian::native == std::endian::little, "ByteReader copies numbers without swapping bytes");

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads a little-endian binary format from front to back. A read past the end throws an Error of kind
// bad_file, which names `source` and ends with `remedy`. The bytes and both strings must outlive the reader.
class ByteReader {
 public:
  ByteReader(std::span<const std::byte> bytes, std::string_view source,
             std::string_view remedy = "download it again")
      : rest_(bytes), source_(source), remedy_(remedy) {}

  // The bytes that have not been read yet.
  std::span<const std::byte> rest() const { return rest_; }

  // Throws unless `count` elements are left. Use it on a count from the file before allocating or looping.
  void require(std::uint64_t count, std::size_t element_bytes = 1) const {
    if (element_bytes > 0 && count > rest_.size() / element_bytes) fail_truncated();
  }

  std::span<const std::byte> take(std::uint64_t count, std::size_t element_bytes = 1) {
    require(count, element_bytes);
    const std::span<const std::byte> taken = rest_.first(count * element_bytes);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  // Removes `count` bytes from the end, for a format with a trailer.
  std::span<const std::byte> take_last(std::uint64_t count);

  // T is a number, an enum, or a struct of them that has no padding. The bytes need no alignment.
  template <class T>
  T read() {
    return copy_of<T>(take(sizeof(T)));
  }

  template <class T>
  T read_last() {
    return copy_of<T>(take_last(sizeof(T)));
  }

  template <class T>
  std::vector<T> read_array(std::uint64_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::span<const std::byte> bytes = take(count, sizeof(T));
    std::vector<T> values(count);
    if (count > 0) std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  // Reads a length of type `Length`, and then that many bytes.
  template <class Length>
  std::string_view read_string() {
    return as_text(take(read<Length>()));
  }

  // Reads through the next '\n', and returns the text before it.
  std::string_view read_line();

  // Throws "SOURCE is damaged: CAUSE; REMEDY".
  [[noreturn]] void fail_damaged(std::string_view cause) const;

 private:
  template <class T>
  static T copy_of(std::span<const std::byte> bytes) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, bytes.data(), sizeof(T));
    return value;
  }

  [[noreturn]] void fail_truncated() const;

  std::span<const std::byte> rest_;
  std::string_view source_;
  std::string_view remedy_;
};

}  // namespace octavo::base
