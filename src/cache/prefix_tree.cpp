#include "cache/prefix_tree.h"

#include <algorithm>
#include <utility>

namespace octavo::cache {

PrefixTree::PrefixTree(PagePool& pool, int page_tokens) : pool_(pool), page_tokens_(page_tokens), nodes_(1) {
  nodes_.reserve(pool.capacity() + 1);
  tokens_.reserve(static_cast<std::size_t>(pool.capacity()) * page_tokens);
}

int PrefixTree::common_tokens(PageId page, std::span<const Token> tokens) const {
  const std::span stored(&tokens_[static_cast<std::size_t>(page) * page_tokens_], node(page).tokens);
  return static_cast<int>(std::ranges::mismatch(stored, tokens).in1 - stored.begin());
}

PrefixTree::Child PrefixTree::closest_child(PageId parent, std::span<const Token> tokens, const Salt& salt,
                                            PageKind kind) const {
  Child best;
  for (PageId page = node(parent).first_child; page != kRoot; page = node(page).next_sibling) {
    const int common = pool_[page].kind == kind && node(page).salt == salt ? common_tokens(page, tokens) : 0;
    if (common > best.common) best = {page, common};
  }
  return best;
}

// Here `common` counts from the root. Pages of different kinds may hold the same tokens, and then it forks.
PrefixTree::Child PrefixTree::longest_path(Child from, const Track& track) const {
  Child best = from;
  for (bool goes_on = true; goes_on;) {
    const Child parent = from;
    goes_on = false;
    for (const PageKind kind : {PageKind::exact, PageKind::after_sparse, PageKind::sparse}) {
      if (!may_serve(kind, parent.common + page_tokens_, track.sparse_end)) continue;
      Child child =
          closest_child(parent.page, std::span(track.tokens).subspan(parent.common), track.salt, kind);
      const bool is_whole = child.common == page_tokens_;
      child.common += parent.common;
      if (is_whole && goes_on) child = longest_path(child, track);
      if (is_whole && !std::exchange(goes_on, true)) from = child;
      if (child.common > best.common) best = child;
    }
  }
  return best;
}

int PrefixTree::match(const Track& track, std::vector<PageId>& pages) const {
  const Child last = longest_path({}, track);
  pages.clear();
  for (PageId page = last.page; page != kRoot; page = node(page).parent) pages.push_back(page);
  std::reverse(pages.begin(), pages.end());
  return last.common;
}

void PrefixTree::replace(PageId old, PageId page, std::span<const Token> tokens) {
  if (holds(page)) remove(page);  // it was published before it was full
  write(node(old).parent, page, tokens, node(old).salt);
  node(page).first_child = std::exchange(node(old).first_child, kRoot);
  for (PageId child = node(page).first_child; child != kRoot; child = node(child).next_sibling)
    node(child).parent = page;
  remove(old);
}

void PrefixTree::publish(std::span<const Token> tokens, const Salt& salt, std::span<PageId> pages) {
  PageId last = kRoot;
  for (PageId& page : pages) {
    if (tokens.empty()) break;
    const std::span<const Token> own = tokens.first(std::min<std::size_t>(page_tokens_, tokens.size()));
    tokens = tokens.subspan(own.size());
    Child child = closest_child(last, own, salt, pool_[page].kind);
    if (child.common == std::ssize(own)) {
      if (child.common == page_tokens_ && pool_[page].has_window && !pool_[child.page].has_window)
        replace(std::exchange(child.page, page), page, own);
      if (child.common == page_tokens_ && child.page != page) {
        pool_.share(child.page);
        pool_.release(page);
        page = child.page;
      }
      last = child.page;
      continue;
    }
    const bool outgrows_child = child.common > 0 && child.common == node(child.page).tokens;
    if (outgrows_child && child.page != page) remove(child.page);
    write(last, page, own, salt);
    last = page;
  }
  for (; last != kRoot; last = node(last).parent) mark_used(last);
}

void PrefixTree::write(PageId parent, PageId page, std::span<const Token> tokens, Salt salt) {
  nodes_.resize(pool_.touched() + 1);
  tokens_.resize(static_cast<std::size_t>(pool_.touched()) * page_tokens_);
  if (!holds(page)) {
    pool_.share(page);
    node(page) = {.parent = parent,
                  .next_sibling = node(parent).first_child,
                  .older = page,
                  .newer = page,
                  .salt = salt};
    node(parent).first_child = page;
  }
  node(page).tokens = static_cast<int>(tokens.size());
  std::ranges::copy(tokens, &tokens_[static_cast<std::size_t>(page) * page_tokens_]);
}

void PrefixTree::unlink_age(PageId page) {
  node(node(page).older).newer = node(page).newer;
  node(node(page).newer).older = node(page).older;
}

void PrefixTree::mark_used(PageId page) {
  unlink_age(page);
  node(page).older = node(kRoot).older;
  node(page).newer = kRoot;
  node(node(kRoot).older).newer = page;
  node(kRoot).older = page;
}

void PrefixTree::remove(PageId leaf) {
  PageId* link = &node(node(leaf).parent).first_child;
  while (*link != leaf) link = &node(*link).next_sibling;
  *link = node(leaf).next_sibling;
  unlink_age(leaf);
  node(leaf) = {};
  pool_.release(leaf);
}

bool PrefixTree::make_free(int count) {
  int available = pool_.free();
  for (PageId page = node(kRoot).newer; page != kRoot && available < count; page = node(page).newer) {
    if (pool_.holders(page) == 1) ++available;
  }
  if (available < count) return false;
  // A page that a sequence holds frees nothing, and goes only if it stands in the way of one that does.
  for (const bool even_held : {false, true}) {
    for (PageId page = node(kRoot).newer; page != kRoot && pool_.free() < count;) {
      const PageId next = node(page).newer;
      if (node(page).first_child == kRoot && (even_held || pool_.holders(page) == 1)) remove(page);
      page = next;
    }
  }
  return true;
}

void PrefixTree::clear() {
  while (node(kRoot).newer != kRoot) remove(node(kRoot).newer);
}

}  // namespace octavo::cache
