#pragma once

#include <array>
#include <cstdint>

namespace octavo::cache {

// Whether sparse attention went into a page's KV. Every page before an exact one is exact too.
enum class PageKind : std::uint8_t {
  exact,
  after_sparse,  // Computed with dense attention, but over earlier sparse pages.
  sparse,
};

inline constexpr std::array kPageKinds{PageKind::exact, PageKind::after_sparse, PageKind::sparse};

// Whether a page that ends before slot `end` may serve a request that attends sparsely up to `sparse_end`.
inline bool may_serve(PageKind kind, int end, int sparse_end) {
  if (kind == PageKind::sparse) return end <= sparse_end;
  return kind == PageKind::exact || sparse_end > 0;
}

}  // namespace octavo::cache
