#pragma once

#include <span>
#include <string>
#include <vector>

#include "text/reply/cursor.h"

namespace octavo::reply {

// The words that are given to a chat template to see where it puts them. Each starts with kProbe.
inline constexpr std::string_view kProbe = "probe";
inline constexpr std::string_view kProbedTool = "probe_tool_";
inline constexpr std::string_view kProbedId =
    "probeid0";  // With one more digit it has the form that Mistral wants.

// A marker such as <tool_call> or [ARGS], a word, or one punctuation mark.
struct Term {
  enum class Kind {
    literal,
    tool_name,
    variable,  // A call's id or index, or a value's type. Any word matches it.
  };

  bool is_marker() const { return text.size() > 2 && (text.front() == '<' || text.front() == '['); }
  bool operator==(const Term& other) const {
    return kind == other.kind && (kind != Kind::literal || text == other.text);
  }

  Kind kind = Kind::literal;
  std::string padding;  // The white space before it. A model may write other white space, or none.
  std::string text;
};

// A stretch of a chat template's own text.
struct Phrase {
  Phrase() = default;
  explicit Phrase(std::string_view rendering);

  bool empty() const { return terms.empty(); }
  std::size_t size() const { return terms.size(); }
  std::string text() const;

  Phrase first(std::size_t count) const;
  Phrase from(std::size_t index) const;
  std::size_t find(const Term& term) const;  // Returns size() if it is absent.

  std::vector<Term> terms;
  std::string end_padding;  // The white space after the last term.
};

// These count terms.
std::size_t common_prefix(const Phrase& a, const Phrase& b);
std::size_t common_suffix(const Phrase& a, const Phrase& b);

// A tool's name, as a phrase reads it. The names of the request's tools may hold any character.
struct NameSlot {
  std::span<const std::string> known;  // Sorted.
  std::string name;
};

// Takes the whole phrase, or nothing.
bool take_phrase(const Phrase& phrase, Cursor& cursor, NameSlot& slot);
bool take_phrase(const Phrase& phrase, Cursor& cursor);

}  // namespace octavo::reply
