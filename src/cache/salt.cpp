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

const base::Digest& Salt::of_page(int index) const {
  const auto after = std::ranges::upper_bound(changes, index, {}, &Change::first_page);
  if (after == changes.begin()) return index < shared_pages ? shared : callers_own;
  return index < shared_pages ? std::prev(after)->shared : std::prev(after)->callers_own;
}

void Salt::add(int first_page, std::string_view identity) {
  const Change last = changes.empty() ? Change{0, shared, callers_own} : changes.back();
  changes.push_back(
      {first_page, derive_salt(last.shared, 'i', identity), derive_salt(last.callers_own, 'i', identity)});
}

// Two salts can first differ only at a page where one of them changes.
int Salt::pages_in_common(const Salt& other) const {
  int common = kAllPages;
  const auto compare_at = [&](int page) {
    if (page < common && of_page(page) != other.of_page(page)) common = page;
  };
  compare_at(0);
  for (const Salt* salt : {this, &other}) {
    compare_at(salt->shared_pages);
    for (const Change& change : salt->changes) compare_at(change.first_page);
  }
  return common;
}

Salt make_salt(std::string_view secret, std::string_view caller, int shared_pages) {
  const base::Digest shared = secret.empty() ? base::Digest{} : derive_salt({}, 's', secret);
  if (caller.empty()) return {shared};
  return {shared, derive_salt(shared, 'c', caller), shared_pages};
}

Salt unique_salt() { return {{base::fresh_seed(), base::fresh_seed()}}; }

}  // namespace octavo::cache
