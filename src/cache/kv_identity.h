#pragma once

#include <array>
#include <cstdint>

#include "base/digest.h"
#include "cache/page_kind.h"

namespace octavo::cache {

// Tells which engine can use stored KV.
struct KvIdentity {
  const base::Digest& numerics_of(PageKind kind) const { return numerics[static_cast<int>(kind)]; }

  base::Digest model{};  // Of its shape and norms, so it is the same in every file format and precision.
  // For each PageKind, a digest of everything but the tokens that the bits of the KV depend on.
  std::array<base::Digest, kPageKinds.size()> numerics{};
  std::uint64_t slot_bytes = 0;
  std::uint64_t state_bytes = 0;  // Of all the recurrent layers.
};

}  // namespace octavo::cache
