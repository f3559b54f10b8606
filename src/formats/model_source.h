#pragma once

#include <concepts>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

namespace octavo::formats {

// Where a model lies: in a folder, in a GGUF file, or in the bytes of such a file in memory.
struct ModelSource {
  // NOLINTNEXTLINE(google-explicit-constructor): a path is the usual source.
  ModelSource(const std::convertible_to<std::filesystem::path> auto& path) : path(path) {}
  ModelSource(std::span<const std::byte> gguf, std::shared_ptr<const void> owner)
      : path("the model in memory"), memory(gguf), owner(std::move(owner)) {}

  bool is_folder() const {
    std::error_code error;
    return !memory && std::filesystem::is_directory(path, error);
  }

  std::filesystem::path path;  // For a model in memory it is only a name for messages.
  std::optional<std::span<const std::byte>> memory;
  std::shared_ptr<const void> owner;  // It keeps `memory` alive.
};

}  // namespace octavo::formats
