#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sampling/automata/characters.h"

namespace octavo::sampling::schema {

// A sequence in XGrammar's EBNF. The default one matches the empty text.
struct Sequence {
  std::string ebnf;
  std::vector<int> rules;  // Those that it refers to.

  Sequence operator+(const Sequence& next) const;
};

Sequence literal(std::string_view text);
Sequence any_of(const CharacterSet& characters);

struct Rule {
  int number;
  operator Sequence() const;  // NOLINT(google-explicit-constructor): a reference is a sequence.
};

// A grammar under construction. A rule may be used before it has alternatives, and may never get any.
class Rules {
 public:
  // XGrammar reports each match of a rule that has a `capture` name.
  Rule add(std::vector<Sequence> alternatives = {}, std::string capture = {});
  void extend(Rule rule, Sequence alternative) {
    rules_[rule.number].alternatives.push_back(std::move(alternative));
  }
  Sequence repeat(const Sequence& body, int min, std::optional<int> max);
  std::size_t size() const { return rules_.size(); }

  // Leaves out every alternative that no finite text matches, so that an answer can always be finished.
  // Returns nothing if that leaves nothing of `root`.
  std::optional<std::string> to_ebnf(Rule root) const;

 private:
  struct Definition {
    std::vector<Sequence> alternatives;
    std::string capture;
  };

  std::vector<bool> find_productive() const;

  std::vector<Definition> rules_;
};

}  // namespace octavo::sampling::schema
