#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

// What <cstdio> leaves to the system.
namespace octavo::base {

using Stream = std::unique_ptr<std::FILE, void (*)(std::FILE*)>;

// For a program's start. A write to a closed pipe, or past the limit on file size, then fails instead of
// ending the process. On Windows the streams carry bytes unchanged, and the console takes UTF-8 and escape
// sequences.
void prepare_standard_streams();

// Opens a file or a pipe for binary reading. Child processes do not inherit it. Null on failure.
Stream open_for_reading(const std::filesystem::path& path);

bool is_terminal(std::FILE* stream);
int terminal_width(std::FILE* stream);  // In columns, or 0 if it is no terminal or does not say.

// Why this thread's latest failed call to the C library failed.
inline std::error_code last_system_error() { return {errno, std::generic_category()}; }

}  // namespace octavo::base
