#pragma once

#include <span>
#include <vector>

#include "cache/page_pool.h"
#include "cache/track.h"

namespace octavo::cache {

// Finds the pages that hold a prefix, by comparing token ids. A node is a page, of which the tree is one
// holder. Only a full page has children. Nothing here allocates, so nothing can fail halfway.
class PrefixTree {
 public:
  PrefixTree(PagePool& pool, int page_tokens);

  // Returns how many of the track's tokens are cached in pages that may serve it. `pages` gets those, and
  // must have the capacity.
  int match(const Track& track, std::vector<PageId>& pages) const;

  // Records that `pages` hold `tokens`, and marks them as just used. A full page that the tree has already is
  // given up for the tree's, unless that one has lost its window.
  void publish(std::span<const Token> tokens, const Salt& salt, std::span<PageId> pages);

  // Drops the least recently used pages until the pool has `count` free. If it cannot, it drops none.
  bool make_free(int count);

  void clear();

  bool holds(PageId page) const { return page + 1 < std::ssize(nodes_) && node(page).tokens > 0; }

 private:
  static constexpr PageId kRoot = -1;  // also ends lists

  struct Node {
    int tokens = 0;
    PageId parent = kRoot, first_child = kRoot, next_sibling = kRoot;
    PageId older = kRoot,
           newer = kRoot;  // a ring through the root; a parent is always newer than its children
    Salt salt{};
  };

  struct Child {
    PageId page = kRoot;
    int common = 0;
  };

  Node& node(PageId page) { return nodes_[page + 1]; }
  const Node& node(PageId page) const { return nodes_[page + 1]; }
  int common_tokens(PageId page, std::span<const Token> tokens) const;
  Child closest_child(PageId parent, std::span<const Token> tokens, const Salt& salt, PageKind kind) const;
  Child longest_path(Child from, const Track& track) const;
  void replace(PageId old, PageId page, std::span<const Token> tokens);
  void write(PageId parent, PageId page, std::span<const Token> tokens, Salt salt);
  void remove(PageId leaf);
  void unlink_age(PageId page);
  void mark_used(PageId page);

  PagePool& pool_;
  int page_tokens_;
  std::vector<Node> nodes_;
  std::vector<Token> tokens_;  // page_tokens for each page
};

}  // namespace octavo::cache
