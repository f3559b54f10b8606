// Resizing filters the rows and the columns in turn, in fixed point, and rounds to bytes after each pass.

#include "formats/picture/pixels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/math.h"

namespace octavo::formats {
namespace {

constexpr int kFractionBits = 22;
constexpr std::int32_t kHalfStep = 1 << (kFractionBits - 1);

double radius_of(Filter filter) { return std::array{1.0, 2.0, 3.0}[static_cast<int>(filter)]; }

double sinc(double x) {
  return x == 0 ? 1 : base::math::cos_sin(x * std::numbers::pi).sin / (x * std::numbers::pi);
}

double filter_at(Filter filter, double x) {
  x = std::abs(x);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::bilinear) return 1 - x;
  if (filter == Filter::lanczos) return sinc(x) * sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

// The source pixels that make one pixel of the result.
struct Taps {
  int first;
  std::vector<std::int32_t> weights;
};

// In shrinking, the filter widens so that it covers every source pixel.
Taps taps_for(int index, int from, int to, Filter filter) {
  const double scale = static_cast<double>(from) / to, stretch = std::max(scale, 1.0);
  const double centre = (index + 0.5) * scale, reach = radius_of(filter) * stretch;
  Taps taps{std::max(static_cast<int>(std::trunc(centre - reach + 0.5)), 0)};
  std::vector<double> weights;
  for (int at = taps.first; at < std::min(static_cast<int>(std::trunc(centre + reach + 0.5)), from); ++at)
    weights.push_back(filter_at(filter, (at - centre + 0.5) * (1 / stretch)));
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (const double weight : weights)
    taps.weights.push_back(static_cast<std::int32_t>(std::lround(weight / sum * (1 << kFractionBits))));
  return taps;
}

std::uint8_t to_byte(std::int32_t sum) { return std::clamp(sum >> kFractionBits, 0, 255); }

Pixels with_width(const Pixels& source, int width, Filter filter) {
  std::vector<Taps> columns;
  columns.reserve(width);
  for (int x = 0; x < width; ++x) columns.push_back(taps_for(x, source.size.width, width, filter));
  Pixels result({width, source.size.height});
  std::uint8_t* out = result.bytes.data();
  for (int y = 0; y < source.size.height; ++y) {
    for (const Taps& taps : columns) {
      std::int32_t red = kHalfStep, green = kHalfStep, blue = kHalfStep;
      const std::uint8_t* in = source.at(taps.first, y);
      for (const std::int32_t weight : taps.weights) {
        red += *in++ * weight;
        green += *in++ * weight;
        blue += *in++ * weight;
      }
      for (const std::int32_t sum : {red, green, blue}) *out++ = to_byte(sum);
    }
  }
  return result;
}

Pixels with_height(const Pixels& source, int height, Filter filter) {
  Pixels result({source.size.width, height});
  std::vector<std::int32_t> sums(static_cast<std::size_t>(source.size.width) * Pixels::kChannels);
  for (int y = 0; y < height; ++y) {
    const Taps taps = taps_for(y, source.size.height, height, filter);
    std::ranges::fill(sums, kHalfStep);
    const std::uint8_t* in = source.at(0, taps.first);
    for (const std::int32_t weight : taps.weights) {
      for (std::int32_t& sum : sums) sum += *in++ * weight;
    }
    std::ranges::transform(sums, result.at(0, y), to_byte);
  }
  return result;
}

}  // namespace

Pixels resize(const Pixels& source, PictureSize size, Filter filter) {
  if (size.width == source.size.width)
    return size.height == source.size.height ? source : with_height(source, size.height, filter);
  // Pillow's choice of the cheaper order. It also keeps a tall picture from being widened first.
  if (source.size.height - size.height > 2 * std::max(source.size.width - size.width, 0))
    return with_width(with_height(source, size.height, filter), size.width, filter);
  return resize(with_width(source, size.width, filter), size, filter);
}

}  // namespace octavo::formats
