#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "base/digest.h"

namespace octavo::cache {

// Decides who may reuse a sequence's pages: a page serves only sequences that have the same salt at its
// index.
struct Salt {
  static constexpr int kAllPages = std::numeric_limits<int>::max();

  // From `first_page` on, these replace the two digests.
  struct Change {
    bool operator==(const Change&) const = default;

    int first_page;
    base::Digest shared, callers_own;
  };

  const base::Digest& of_page(int index) const;

  // Makes the pages from `first_page` on depend on something that their tokens do not show, such as a picture
  // or an adapter. No call may name an earlier page than the call before it.
  void add(int first_page, std::string_view identity);

  // How many leading pages the two may share.
  int pages_in_common(const Salt& other) const;

  bool operator==(const Salt&) const = default;

  base::Digest shared{};
  base::Digest callers_own{};
  int shared_pages = kAllPages;
  std::vector<Change> changes;
};

// All callers with this `secret` share their first `shared_pages`. The pages after those are the caller's
// own, unless `caller` is empty.
Salt make_salt(std::string_view secret, std::string_view caller = {}, int shared_pages = 0);

// A salt that no other request has.
Salt unique_salt();

}  // namespace octavo::cache
