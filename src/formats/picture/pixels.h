#pragma once

#include <cstdint>
#include <vector>

namespace octavo::formats {

struct PictureSize {
  bool operator==(const PictureSize&) const = default;
  std::size_t area() const { return static_cast<std::size_t>(width) * height; }

  int width = 0, height = 0;
};

// Red, green and blue bytes, row by row.
struct Pixels {
  static constexpr int kChannels = 3;

  explicit Pixels(PictureSize size) : size(size), bytes(size.area() * kChannels) {}

  std::uint8_t* at(int x, int y) { return &bytes[offset(x, y)]; }
  const std::uint8_t* at(int x, int y) const { return &bytes[offset(x, y)]; }

  PictureSize size;
  std::vector<std::uint8_t> bytes;

 private:
  std::size_t offset(int x, int y) const {
    return (static_cast<std::size_t>(y) * size.width + x) * kChannels;
  }
};

enum class Filter { bilinear, bicubic, lanczos };

// Gives the bytes that Pillow gives, with which the models were trained.
Pixels resize(const Pixels& source, PictureSize size, Filter filter);

}  // namespace octavo::formats
