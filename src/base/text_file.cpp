#include "base/text_file.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <system_error>
#include <type_traits>
#include <utility>

#include "base/fail.h"

namespace octavo::base {
namespace {

constexpr std::size_t kMaxTextBytes = std::size_t{1} << 30U;

struct WideEncoding {
  std::string_view mark;
  const char* name;
};

// UTF-32LE comes first, because its mark starts with UTF-16LE's.
constexpr std::array<WideEncoding, 4> kWideEncodings{{
    {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
    {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},
}};

// The length of the character that `text` starts with, or 0 if it is invalid.
std::size_t character_length(std::string_view text) {
  if (static_cast<unsigned char>(text[0]) < 0x80) return 1;
  utf8proc_int32_t code_point = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return length < 0 ? 0 : static_cast<std::size_t>(length);
}

std::string convert_wide(std::string_view bytes, const WideEncoding& encoding, std::string_view source) {
  iconv_t opened = iconv_open("UTF-8", encoding.name);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail(ErrorKind::invalid_input, "{} is {}, which this system cannot convert; save it as UTF-8", source,
         encoding.name);
  }
  const auto close = [](iconv_t converter) { iconv_close(converter); };
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, decltype(close)> converter(opened, close);

  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(bytes.data()) + encoding.mark.size();
  char* out = text.data();
  std::size_t in_left = bytes.size() - encoding.mark.size();
  std::size_t out_left = text.size();
  iconv(converter.get(), &in, &in_left, &out, &out_left);
  if (in_left != 0) {
    fail(ErrorKind::invalid_input, "{} starts as {} but is not valid at byte {}; save it as UTF-8", source,
         encoding.name, bytes.size() - in_left);
  }
  text.resize(text.size() - out_left);
  return text;
}

// Such text is valid UTF-8 as long as it is ASCII, and would be read with a NUL between its letters.
bool is_unmarked_utf16(std::string_view bytes) {
  if (bytes.size() < 4 || bytes.size() % 2 != 0) return false;
  const std::string_view start = bytes.substr(0, 16);
  const bool little_endian = start[0] != '\0';
  for (std::size_t i = 0; i < start.size(); ++i) {
    if ((start[i] == '\0') != (i % 2 == (little_endian ? 1 : 0))) return false;
  }
  return true;
}

[[noreturn]] void fail_to_read(std::string_view source) {
  fail(ErrorKind::io, "cannot read {}: {}", source, std::generic_category().message(errno));
}

[[noreturn]] void refuse_size(std::string_view source) {
  fail(ErrorKind::invalid_input, "{} is larger than 1 GiB, the limit for a text", source);
}

}  // namespace

std::optional<std::size_t> find_invalid_utf8(std::string_view text) {
  const char* bytes = text.data();
  for (std::size_t at = 0, size = text.size(); at < size;) {
    const std::size_t length =
        static_cast<unsigned char>(bytes[at]) < 0x80 ? 1 : character_length(text.substr(at));
    if (length == 0) return at;
    at += length;
  }
  return std::nullopt;
}

std::string printable(std::string_view bytes, std::size_t limit) {
  std::string text;
  while (!bytes.empty() && text.size() < limit) {
    const auto first = static_cast<unsigned char>(bytes[0]);
    const std::size_t length = character_length(bytes);
    if (length == 0 || first < 0x20 || first == 0x7f) {
      text += fmt::format("\\x{:02x}", first);
    } else {
      text += bytes.substr(0, length);
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return bytes.empty() ? text : text + "...";
}

std::string decode_text(std::string_view bytes, std::string_view source) {
  for (const WideEncoding& encoding : kWideEncodings) {
    if (bytes.starts_with(encoding.mark)) return convert_wide(bytes, encoding, source);
  }
  if (is_unmarked_utf16(bytes)) {
    fail(ErrorKind::invalid_input, "{} looks like UTF-16 without a byte order mark; save it as UTF-8",
         source);
  }
  if (const auto bad = find_invalid_utf8(bytes)) {
    const auto line = 1 + std::count(bytes.data(), bytes.data() + *bad, '\n');
    fail(ErrorKind::invalid_input, "{} is not UTF-8: byte {} (line {}) is 0x{:02x}; save it as UTF-8", source,
         *bad, line, static_cast<unsigned char>(bytes[*bad]));
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return std::string(bytes);
}

std::string read_text(std::FILE* stream, std::string_view source) {
  std::string bytes;
  std::string block(std::size_t{1} << 16U, '\0');
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), stream)) {
    if (bytes.size() + count > kMaxTextBytes) refuse_size(source);
    bytes.append(block, 0, count);
  }
  if (std::ferror(stream) != 0) fail_to_read(source);
  return decode_text(bytes, source);
}

std::string read_text_file(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (!file) fail_to_read(path.native());
  std::error_code not_a_regular_file;
  const std::uintmax_t size = std::filesystem::file_size(path, not_a_regular_file);
  if (!not_a_regular_file && size > kMaxTextBytes) refuse_size(path.native());
  return read_text(file.get(), path.native());
}

}  // namespace octavo::base
