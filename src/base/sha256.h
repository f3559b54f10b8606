#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct evp_md_ctx_st;

namespace octavo::base {

// A cryptographic hash, computed by OpenSSL. Use it where someone could gain from a collision.
template <std::size_t kDigestBytes>
class Sha {
 public:
  using Digest = std::array<std::uint8_t, kDigestBytes>;

  Sha();

  // Takes any contiguous range of trivially copyable elements.
  template <class Range>
  Sha& add(const Range& range) {
    return add_bytes(std::as_bytes(std::span(range)));
  }

  // The digest of all bytes so far. More may be added afterwards.
  Digest digest() const;

 private:
  Sha& add_bytes(std::span<const std::byte> bytes);

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

using Sha256 = Sha<32>;
using Sha1 = Sha<20>;  // Only for git's object names: SHA-1 has known collisions.

extern template class Sha<32>;
extern template class Sha<20>;

// Two lower-case digits for each byte.
std::string to_hex(std::span<const std::uint8_t> bytes);

}  // namespace octavo::base
