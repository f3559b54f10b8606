#pragma once

#include <boost/intrusive/set.hpp>
#include <span>
#include <vector>

#include "cache/kv_sequence.h"
#include "cache/page_pool.h"

namespace octavo::cache {

// Finds the pages that hold the KV of a prefix, by its token ids. A node is a page, and only a full page has
// children. Nothing here allocates after construction, so nothing can fail halfway.
class PrefixTree {
 public:
  struct Match {
    PageId page = kNoPage;  // The page of the last token that matches.
    int tokens = 0;
  };

  PrefixTree(PagePool& pool, int page_tokens);

  // The longest prefix of the sequence's tokens that is cached in pages which may serve it.
  Match match(const KvSequence& sequence) const;
  PageId parent(PageId page) const { return nodes_[page].key.parent; }

  // Adds the sequence's reusable slots that the tree lacks, and does not visit the pages before them. Where
  // the tree has a full page already, the sequence gives up its own copy.
  void publish(KvSequence& sequence);

  // Evicts the least recently used idle pages until `count` are free. If it cannot, it evicts none.
  bool make_free(int count);

  void clear();

 private:
  // Siblings sort by their tokens, so the one with the longest common prefix is next to the key looked for.
  struct Key {
    bool is_sibling_of(const Key& other) const;
    bool operator<(const Key& other) const;

    PageId parent = kNoPage;
    PageKind kind = PageKind::exact;
    base::Digest salt{};
    std::span<const Token> tokens;  // Those of this page alone.
  };

  struct Node : boost::intrusive::set_base_hook<> {
    Key key;
    int children = 0;
  };

  struct KeyOfNode {
    using type = Key;
    const Key& operator()(const Node& node) const { return node.key; }
  };

  PageId page_of(const Node& node) const { return static_cast<PageId>(&node - nodes_.data()); }
  int tokens_in(PageId page) const { return static_cast<int>(nodes_[page].key.tokens.size()); }
  std::span<const Token> first_page_of(std::span<const Token> tokens) const;
  PageId first_child(PageId page) const;
  Match closest_child(const Key& key) const;
  Match published_pages(const KvSequence& sequence) const;
  Match extend(Match prefix, const KvSequence& sequence) const;
  PageId publish_page(PageId page, const Key& key);
  void insert(PageId page, const Key& key);
  void replace(PageId old, PageId page, const Key& key);
  void remove_leaf(PageId page);
  void remove_subtree(PageId root);

  PagePool& pool_;
  int page_tokens_;
  // Both are indexed by page, and reserved for the whole pool, so their elements never move.
  std::vector<Node> nodes_;
  std::vector<Token> tokens_;
  boost::intrusive::set<Node, boost::intrusive::key_of_value<KeyOfNode>> index_;
};

}  // namespace octavo::cache
