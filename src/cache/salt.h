#pragma once

#include <string_view>

#include "base/digest.h"

namespace octavo::cache {

// Tracks share prefixes only if their salts are equal. A digest will do: to forge one, a caller would have to
// know it, and so the secret that it stands for.
using Salt = base::Digest;

inline Salt make_salt(std::string_view secret) {
  return secret.empty() ? Salt{} : base::Hasher().add(secret).digest();
}

}  // namespace octavo::cache
