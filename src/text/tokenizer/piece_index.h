#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "base/text_file.h"
#include "text/tokenizer/description.h"
#include "text/tokenizer/index_table.h"

namespace octavo::text {

// Finds a piece's id. The pieces must outlive it.
class PieceIndex {
 public:
  explicit PieceIndex(const std::vector<std::string>& pieces) : pieces_(pieces), ids_(pieces.size()) {
    // Of equal pieces the first counts.
    for (auto id = static_cast<Token>(pieces.size()) - 1; id >= 0; --id) {
      if (!pieces[id].empty()) ids_[slot_of(pieces[id])] = id;
    }
  }

  std::optional<Token> find(std::string_view piece) const {
    const Token id = ids_[slot_of(piece)];
    return id == IndexTable::kAbsent ? std::nullopt : std::optional(id);
  }

  void remove(std::string_view piece) {
    if (find(piece)) ids_[slot_of(piece)] = IndexTable::kRemoved;
  }

  Merge merge(std::string_view left, std::string_view right, int rank, std::string_view source) const {
    const auto first = find(left);
    const auto second = find(right);
    const auto both = find(std::string(left).append(right));
    if (!first || !second || !both) {
      fail(ErrorKind::bad_file,
           "{} is damaged: its vocabulary lacks a part of the merge '{} {}'; download it again", source,
           base::printable(left), base::printable(right));
    }
    return {*first, *second, *both, rank};
  }

  // Parses a merge that is written as one string, "left right".
  Merge merge(std::string_view pair, int rank, std::string_view source) const {
    const std::size_t space = std::min(pair.find(' ', 1), pair.size());
    return merge(pair.substr(0, space), pair.substr(std::min(space + 1, pair.size())), rank, source);
  }

 private:
  std::size_t slot_of(std::string_view piece) const {
    return ids_.find_slot(std::hash<std::string_view>()(piece),
                          [&](Token id) { return pieces_[id] == piece; });
  }

  const std::vector<std::string>& pieces_;
  IndexTable ids_;
};

}  // namespace octavo::text
