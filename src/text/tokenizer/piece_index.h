#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/fail.h"
#include "base/text_file.h"
#include "text/tokenizer/description.h"

namespace octavo::text {

// Finds a piece's id. The pieces must outlive it.
class PieceIndex {
 public:
  explicit PieceIndex(const std::vector<std::string>& pieces) {
    ids_.reserve(pieces.size());
    for (Token id = 0; id < std::ssize(pieces); ++id) {
      if (!pieces[id].empty()) ids_.emplace(pieces[id], id);
    }
  }

  std::optional<Token> find(std::string_view piece) const {
    const auto found = ids_.find(piece);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  void remove(std::string_view piece) { ids_.erase(piece); }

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
  std::unordered_map<std::string_view, Token> ids_;
};

}  // namespace octavo::text
