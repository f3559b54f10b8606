#pragma once

#include <cstdint>
#include <random>

namespace octavo::base {

// A seed from the system's random source. It has 53 bits, so a client that reads JSON numbers as doubles can
// send it back unchanged.
inline std::uint64_t fresh_seed() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(0, (std::uint64_t{1} << 53U) - 1)(source);
}

}  // namespace octavo::base
