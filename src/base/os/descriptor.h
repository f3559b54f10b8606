#pragma once

#include <cstddef>
#include <span>
#include <utility>

namespace octavo::base {

// Owns a file descriptor. It is a building block for the other types in this folder.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }

  // Returns false, with errno set, if not all bytes could be written.
  [[nodiscard]] bool write_all(std::span<const std::byte> bytes) const;

 private:
  int number_;
};

}  // namespace octavo::base
