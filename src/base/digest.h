#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct XXH3_state_s;

namespace octavo::base {

// A 128-bit XXH3 hash. It detects accidental changes; against forgery, use Sha256.
using Digest = std::array<std::uint64_t, 2>;

std::string to_hex(const Digest& digest);

Digest digest_of(std::span<const std::byte> bytes);

class Hasher {
 public:
  Hasher();

  // Takes any contiguous range of trivially copyable elements.
  template <class Range>
  Hasher& add(const Range& range) {
    return add_bytes(std::as_bytes(std::span(range)));
  }

  Digest digest() const;

 private:
  Hasher& add_bytes(std::span<const std::byte> bytes);

  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace octavo::base
