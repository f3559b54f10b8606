#pragma once

#include <string_view>

#include "base/digest.h"

namespace octavo::cache {

// Sequences share prefixes only if their salts are equal. A fast hash is enough here: to find a collision
// with another caller's salt, one would have to know that salt already.
using Salt = base::Digest;

inline Salt make_salt(std::string_view secret) {
  return secret.empty() ? Salt{} : base::Hasher().add(secret).digest();
}

}  // namespace octavo::cache
