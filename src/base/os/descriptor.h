#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

namespace octavo::base {

// Owns an open file. It is a building block for the other types in this folder. Child processes do not
// inherit the file, and it can be renamed or deleted while it is open.
class Descriptor {
 public:
  using Name = std::filesystem::path::string_type;  // Unlike a path, it can be edited without allocating.

  // A file descriptor, or on Windows a handle, of which only 32 bits count.
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ != -1; }

  // It creates the file if that is missing, and follows no link in its place.
  [[nodiscard]] std::error_code open_for_appending(const std::filesystem::path& path);

  // Creates a new file, and makes its name by adding a dot, six random letters and `suffix` to `name`.
  // Only its owner may read it; on Windows, whoever may read the folder's new files.
  [[nodiscard]] std::error_code create_beside(Name& name, std::string_view suffix);

  [[nodiscard]] std::error_code write_all(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::error_code read_size(std::uint64_t& size) const;
  [[nodiscard]] std::error_code truncate() const;
  [[nodiscard]] std::error_code flush_to_disk() const;

 private:
  int number_;
};

// Renames `from`, in one step that also replaces any file at `to`.
[[nodiscard]] std::error_code replace_file(const Descriptor::Name& from, const std::filesystem::path& to);
void delete_file(const Descriptor::Name& name);

// Whether the permissions of an existing file forbid this process to write it.
bool is_read_only(const std::filesystem::path& file);

}  // namespace octavo::base
