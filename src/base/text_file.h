#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace octavo::base {

// Reads a file or a pipe, and returns its text as UTF-8 without a byte order mark. The file is UTF-8, or
// UTF-16 or UTF-32 with a byte order mark. Line ends are kept. Invalid text throws an Error of kind
// invalid_input, which names the file and the first bad byte.
std::string read_text_file(const std::filesystem::path& path);

// These decode as read_text_file does. `source` names the input in errors.
std::string read_text(std::FILE* stream, std::string_view source);
std::string decode_text(std::string_view bytes, std::string_view source);

// The offset of the first byte that is not part of a valid UTF-8 character.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

inline bool is_utf8(std::string_view text) { return !find_invalid_utf8(text); }

// Makes untrusted bytes safe for a message: escapes control characters and invalid UTF-8, and cuts the result
// after about `limit` bytes.
std::string printable(std::string_view bytes, std::size_t limit = 100);

}  // namespace octavo::base
