#include "cache/salt.h"

#include <algorithm>
#include <bit>

#include "base/seed.h"
#include "base/sha256.h"

namespace octavo::cache {
namespace {

// One caller may know another's name, so the hash must withstand a search for collisions.
base::Digest derive_salt(const base::Digest& parent, char purpose, std::string_view name) {
  const base::Sha256::Digest digest = base::Sha256().add(parent).add(std::array{purpose}).add(name).digest();
  return std::bit_cast<std::array<base::Digest, 2>>(digest).front();
}

}  // namespace

int Salt::pages_in_common(const Salt& other) const {
  if (shared != other.shared) return 0;
  return *this == other ? kAllPages : std::min(shared_pages, other.shared_pages);
}

Salt make_salt(std::string_view secret, std::string_view caller, int shared_pages) {
  const base::Digest shared = secret.empty() ? base::Digest{} : derive_salt({}, 's', secret);
  if (caller.empty()) return {shared};
  return {shared, derive_salt(shared, 'c', caller), shared_pages};
}

Salt unique_salt() { return {{base::fresh_seed(), base::fresh_seed()}}; }

}  // namespace octavo::cache
