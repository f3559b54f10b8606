#include "kv/prefix_tree.h"

#include <algorithm>

namespace octavo::kv {

PrefixTree::PrefixTree(PagePool& pool, int page_tokens) : pool_(pool), page_tokens_(page_tokens), nodes_(1) {
  nodes_.reserve(pool.capacity() + 1);
  tokens_.reserve(static_cast<std::size_t>(pool.capacity()) * page_tokens);
}

PrefixTree::Child PrefixTree::closest_child(PageId parent, std::span<const Token> tokens) const {
  Child best;
  for (PageId page = node(parent).first_child; page != kRoot; page = node(page).next_sibling) {
    const std::span stored(&tokens_[static_cast<std::size_t>(page) * page_tokens_], node(page).tokens);
    const int common = static_cast<int>(std::ranges::mismatch(stored, tokens).in1 - stored.begin());
    if (common > best.common) best = {page, common};
  }
  return best;
}

int PrefixTree::match(std::span<const Token> tokens, std::vector<PageId>& pages) const {
  pages.clear();
  int matched = 0;
  for (Child child{kRoot, page_tokens_}; child.common == page_tokens_; matched += child.common) {
    child = closest_child(child.page, tokens.subspan(matched));
    if (child.common > 0) pages.push_back(child.page);
  }
  return matched;
}

void PrefixTree::publish(std::span<const Token> tokens, std::span<PageId> pages) {
  PageId last = kRoot;
  for (PageId& page : pages) {
    if (tokens.empty()) break;
    const std::span<const Token> own = tokens.first(std::min<std::size_t>(page_tokens_, tokens.size()));
    tokens = tokens.subspan(own.size());
    const Child child = closest_child(last, own);
    if (child.common == std::ssize(own)) {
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
    write(last, page, own);
    last = page;
  }
  for (; last != kRoot; last = node(last).parent) mark_used(last);
}

void PrefixTree::write(PageId parent, PageId page, std::span<const Token> tokens) {
  nodes_.resize(pool_.touched() + 1);
  tokens_.resize(static_cast<std::size_t>(pool_.touched()) * page_tokens_);
  if (!holds(page)) {
    pool_.share(page);
    node(page) = {.parent = parent, .next_sibling = node(parent).first_child, .older = page, .newer = page};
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

}  // namespace octavo::kv
