#include "base/text_file.h"

#include <rapidjson/encodedstream.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <system_error>

#include "base/fail.h"
#include "base/os/stream.h"
#include "base/unicode.h"

namespace octavo::base {
namespace {

constexpr std::size_t kMaxTextBytes = std::size_t{1} << 30U;

// The byte source that RapidJSON's decoder reads. RapidJSON's own MemoryStream hides the byte order mark of a
// text shorter than four bytes, and stops counting at the end, which would hide a truncated last character.
class DecoderInput {
 public:
  using Ch = char;

  explicit DecoderInput(std::string_view bytes) : bytes_(bytes) { bytes.copy(first_.data(), first_.size()); }

  const char* Peek4() const { return first_.data(); }
  char Take() { return ++taken_ <= bytes_.size() ? bytes_[taken_ - 1] : '\0'; }
  std::size_t Tell() const { return taken_; }

 private:
  std::string_view bytes_;
  std::array<char, 4> first_{' ', ' ', ' ', ' '};
  std::size_t taken_ = 0;
};

// It reads the byte order mark and picks the encoding itself. RapidJSON is only headers, whereas ICU, which
// can do the same, would add 33 MB to the Python wheel.
using Decoder = rapidjson::AutoUTFInputStream<unsigned, DecoderInput>;

struct Encoding {
  const char* name;
  std::size_t unit_bytes;
};

// Indexed by rapidjson::UTFType.
constexpr std::array<Encoding, 5> kEncodings{
    {{"UTF-8", 1}, {"UTF-16LE", 2}, {"UTF-16BE", 2}, {"UTF-32LE", 4}, {"UTF-32BE", 4}}};

// The offset of the next character. The decoder is always one code unit ahead of it.
std::size_t next_offset(const Decoder& decoder) {
  return decoder.Tell() - kEncodings[decoder.GetType()].unit_bytes;
}

// The length of the character that `text` starts with, or 0 if it is invalid.
std::size_t character_length(std::string_view text) {
  if (static_cast<unsigned char>(text[0]) < 0x80) return 1;
  utf8proc_int32_t code_point = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return length < 0 ? 0 : static_cast<std::size_t>(length);
}

void require_utf8(std::string_view bytes, std::string_view source) {
  const std::optional<std::size_t> bad = find_invalid_utf8(bytes);
  if (!bad) return;
  const auto line = 1 + std::ranges::count(bytes.substr(0, *bad), '\n');
  fail(ErrorKind::invalid_input, "{} is not UTF-8: byte {} (line {}) is 0x{:02x}; save it as UTF-8", source,
       *bad, line, static_cast<unsigned char>(bytes[*bad]));
}

[[noreturn]] void fail_to_read(std::string_view source) {
  fail(ErrorKind::io, "cannot read {}: {}", source, last_system_error().message());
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
  DecoderInput input(bytes);
  Decoder decoder(input);
  if (decoder.GetType() == rapidjson::kUTF8) {  // It needs no conversion, and tokenizer files are large.
    require_utf8(bytes, source);
    return std::string(bytes.substr(next_offset(decoder)));
  }
  std::string text;
  for (std::size_t offset = next_offset(decoder); offset < bytes.size(); offset = next_offset(decoder)) {
    unsigned code_point = 0;
    if (!rapidjson::AutoUTF<unsigned>::Decode(decoder, &code_point) || next_offset(decoder) > bytes.size() ||
        !utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code_point))) {
      fail(ErrorKind::invalid_input, "{} starts as {} but is not valid at byte {}; save it as UTF-8", source,
           kEncodings[decoder.GetType()].name, offset);
    }
    append_utf8(text, code_point);
  }
  return text;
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
  const Stream file = open_for_reading(path);
  if (!file) fail_to_read(path.string());
  std::error_code not_a_regular_file;
  const std::uintmax_t size = std::filesystem::file_size(path, not_a_regular_file);
  if (!not_a_regular_file && size > kMaxTextBytes) refuse_size(path.string());
  return read_text(file.get(), path.string());
}

}  // namespace octavo::base
