#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "cache/salt.h"
#include "cache/slots.h"
#include "octavo/token.h"

namespace octavo::cache {

inline constexpr int kNeverAltered = std::numeric_limits<int>::max();

// A sequence's tokens, and the pages that hold their keys and values. Only Cache changes the pages.
struct Track {
  int size() const { return static_cast<int>(tokens.size()); }
  bool is_altered() const { return altered_from != kNeverAltered; }
  int faithful() const { return std::min(stored, altered_from); }  // slots that a fresh run would also give

  std::vector<Token> tokens;
  std::vector<PageId> pages;
  int stored = 0;                    // leading tokens whose keys and values are in the pages
  int altered_from = kNeverAltered;  // the lowest slot that a raw reorder has changed
  bool writing = false;              // no one else may write after `stored` in these pages
  std::vector<float> features;       // for a drafter's head: those of the token in slot `featured` - 1
  int featured = 0;                  // 0 if there are none
  int sparse_end = 0;                // whole pages before this slot are computed with sparse attention
  bool needs_all_windows = false;    // while it is made ready for a reorder
  Salt salt{};
};

}  // namespace octavo::cache
