#include "cache/prefix_tree.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace octavo::cache {

bool PrefixTree::Key::is_sibling_of(const Key& other) const {
  return parent == other.parent && kind == other.kind && salt == other.salt;
}

bool PrefixTree::Key::operator<(const Key& other) const {
  if (is_sibling_of(other)) return std::ranges::lexicographical_compare(tokens, other.tokens);
  return std::tie(parent, kind, salt) < std::tie(other.parent, other.kind, other.salt);
}

PrefixTree::PrefixTree(PagePool& pool, int page_tokens) : pool_(pool), page_tokens_(page_tokens) {
  nodes_.reserve(pool.capacity());
  tokens_.reserve(static_cast<std::size_t>(pool.capacity()) * page_tokens);
}

std::span<const Token> PrefixTree::first_page_of(std::span<const Token> tokens) const {
  return tokens.first(std::min<std::size_t>(tokens.size(), page_tokens_));
}

PageId PrefixTree::first_child(PageId page) const { return page_of(*index_.lower_bound(Key{page})); }

// The match counts only the tokens of the child's own page.
PrefixTree::Match PrefixTree::closest_child(const Key& key) const {
  Match best;
  const auto consider = [&](const Node& node) {
    if (!node.key.is_sibling_of(key)) return;
    const auto common = std::ranges::mismatch(key.tokens, node.key.tokens).in1 - key.tokens.begin();
    if (common > best.tokens) best = {page_of(node), static_cast<int>(common)};
  };
  const auto next = index_.lower_bound(key);
  if (next != index_.begin()) consider(*std::prev(next));
  if (next != index_.end()) consider(*next);
  return best;
}

// The page table serves as the sequence's cursor into the tree. A page that a sequence holds keeps its
// prefix, so the search can go on from the last one that is a full node.
PrefixTree::Match PrefixTree::published_pages(const KvSequence& sequence) const {
  for (int count = sequence.reusable() / page_tokens_; count > 0; --count) {
    const PageId page = sequence.pages[count - 1];
    if (pool_.in_tree(page) && tokens_in(page) == page_tokens_) return {page, count * page_tokens_};
  }
  return {};
}

// Pages of different kinds may hold the same tokens. The loop follows the first, and recursion the others.
PrefixTree::Match PrefixTree::extend(Match prefix, const KvSequence& sequence) const {
  Match best = prefix;
  for (std::optional<Match> next = prefix; next;) {
    const Match parent = *std::exchange(next, std::nullopt);
    const std::span<const Token> tokens = first_page_of(std::span(sequence.tokens).subspan(parent.tokens));
    for (const PageKind kind : kPageKinds) {
      if (!may_serve(kind, parent.tokens + page_tokens_, sequence.sparse_end)) continue;
      Match child =
          closest_child({parent.page, kind, sequence.salt.of_page(parent.tokens / page_tokens_), tokens});
      const bool is_whole_page = child.tokens == page_tokens_;
      child.tokens += parent.tokens;
      if (is_whole_page && next) {
        child = extend(child, sequence);
      } else if (is_whole_page) {
        next = child;
      }
      if (child.tokens > best.tokens) best = child;
    }
  }
  return best;
}

PrefixTree::Match PrefixTree::match(const KvSequence& sequence) const {
  // Under sparse attention a longer path may branch off earlier, through pages of another kind.
  return extend(sequence.sparse_end > 0 ? Match{} : published_pages(sequence), sequence);
}

void PrefixTree::publish(KvSequence& sequence) {
  const std::span<const Token> tokens = std::span(sequence.tokens).first(sequence.reusable());
  const Match published = published_pages(sequence);
  PageId parent = published.page;
  for (int first = published.tokens; first < std::ssize(tokens); first += page_tokens_) {
    const int index = first / page_tokens_;
    PageId& page = sequence.pages[index];
    page = publish_page(
        page, {parent, pool_[page].kind, sequence.salt.of_page(index), first_page_of(tokens.subspan(first))});
    parent = page;
  }
}

// Returns the page that the sequence holds from now on.
PageId PrefixTree::publish_page(PageId page, const Key& key) {
  const Match closest = closest_child(key);
  if (closest.tokens < std::ssize(key.tokens)) {
    const bool supersedes_closest = closest.tokens > 0 && closest.tokens == tokens_in(closest.page);
    if (supersedes_closest) remove_leaf(closest.page);
    insert(page, key);
    return page;
  }
  if (closest.tokens < page_tokens_) return page;
  if (pool_[page].has_window && !pool_[closest.page].has_window) {
    replace(closest.page, page, key);  // The tree's copy has lost its sliding-window KV.
    return page;
  }
  pool_.share(closest.page);
  pool_.release(page);
  return closest.page;
}

void PrefixTree::insert(PageId page, const Key& key) {
  if (pool_.in_tree(page)) remove_leaf(page);  // It was published with fewer tokens.
  nodes_.resize(pool_.touched());
  tokens_.resize(static_cast<std::size_t>(pool_.touched()) * page_tokens_);
  const std::span own_tokens(&tokens_[static_cast<std::size_t>(page) * page_tokens_], key.tokens.size());
  std::ranges::copy(key.tokens, own_tokens.begin());
  nodes_[page].key = {key.parent, key.kind, key.salt, own_tokens};
  nodes_[page].children = 0;
  index_.insert(nodes_[page]);
  if (key.parent != kNoPage) ++nodes_[key.parent].children;
  pool_.add_to_tree(page);
}

void PrefixTree::replace(PageId old, PageId page, const Key& key) {
  const int children = std::exchange(nodes_[old].children, 0);
  remove_leaf(old);
  insert(page, key);
  while (nodes_[page].children < children) {
    Node& child = nodes_[first_child(old)];
    index_.erase(index_.iterator_to(child));
    child.key.parent = page;
    index_.insert(child);
    ++nodes_[page].children;
  }
}

void PrefixTree::remove_leaf(PageId page) {
  index_.erase(index_.iterator_to(nodes_[page]));
  if (parent(page) != kNoPage) --nodes_[parent(page)].children;
  pool_.remove_from_tree(page);
}

void PrefixTree::remove_subtree(PageId root) {
  for (PageId page = root; pool_.in_tree(root); page = parent(page)) {
    while (nodes_[page].children > 0) page = first_child(page);
    remove_leaf(page);
  }
}

bool PrefixTree::make_free(int count) {
  if (pool_.free() + pool_.idle() < count) return false;
  // A sequence releases its last page first, so children come before their parents in the idle list.
  for (PageId page = pool_.oldest_idle(); page != kNoPage && pool_.free() < count;) {
    const PageId next = pool_.next_idle(page);
    if (nodes_[page].children == 0) remove_leaf(page);
    page = next;
  }
  // The exception is a page that replaced another: a sequence may hold its children, with the old parent.
  while (pool_.free() < count) remove_subtree(pool_.oldest_idle());
  return true;
}

void PrefixTree::clear() {
  index_.clear_and_dispose([this](const Node* node) { pool_.remove_from_tree(page_of(*node)); });
}

}  // namespace octavo::cache
