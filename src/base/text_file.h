#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace octavo::base {

// The UTF-8 of a file that was saved as UTF-8, UTF-16 or UTF-32, without its byte order mark. Line ends are
// kept. Pipes work too. Anything else is an error that names the file and the first bad byte.
std::string read_text_file(const std::filesystem::path& path);

// The same for bytes from elsewhere. `source` names them in errors, which are of kind invalid_input.
std::string read_text(std::FILE* stream, std::string_view source);
std::string decode_text(std::string bytes, std::string_view source);

// The offset of the first byte that is not part of a valid UTF-8 character.
std::optional<std::size_t> find_invalid_utf8(std::string_view text);

inline bool is_utf8(std::string_view text) { return !find_invalid_utf8(text); }

// Bytes from a file, made fit for a message: one line of valid UTF-8, cut after about `limit` bytes.
std::string printable(std::string_view bytes, std::size_t limit = 100);

}  // namespace octavo::base
