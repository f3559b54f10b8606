#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace octavo {

// A JPEG, PNG or WebP file in memory. Only its header is read at once, and its pixels when a model needs
// them. Cheap to copy, and safe to share by threads.
class Picture {
 public:
  static Picture from_file(const std::filesystem::path& path);
  static Picture from_bytes(std::string bytes);

  // As it is shown, so after any rotation that its EXIF data asks for.
  int width() const;
  int height() const;

  // Stands for the picture in a message's content. See Chat::add_picture.
  std::string marker() const;

  struct Impl;
  const Impl& impl() const { return *impl_; }

 private:
  explicit Picture(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace octavo
