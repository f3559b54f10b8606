#pragma once

#include <memory>
#include <set>
#include <variant>

#include "formats/json.h"
#include "sampling/automata/automaton.h"

// Constraints that a grammar cannot express, or only at a huge size. The grammar marks the byte that opens
// such a value, and a copy of the check then reads the bytes after it. The grammar keeps them well formed.
namespace octavo::sampling::schema {

// The characters that a string under a pattern may hold as escapes. Letters and the like never are in
// practice.
inline CharacterSet escapable_characters() {
  return {{0, 0x1f}, {'"', '"'}, {'/', '/'}, {'\\', '\\'}, {0x7f, U'\U0010ffff'}};
}

enum class Progress : std::uint8_t { open, closed, violated };

// The items of an array, or the keys of an object, are all different.
class DistinctMembers {
 public:
  Progress read(char byte);
  bool is_in_string() const { return is_in_string_; }
  bool may_be_repeating() const;  // Whether the current member starts as an earlier one did.

 private:
  struct Earlier {
    std::set<std::string> texts;
    std::set<formats::Json> values;
  };

  bool finish_member();

  bool is_in_string_ = false, is_after_key_ = false;
  int depth_ = 0;
  std::string member_;  // Without white space between its tokens, and with only the escapes that it needs.
  std::string escape_;  // An unfinished one.
  std::shared_ptr<const Earlier> earlier_ = std::make_shared<Earlier>();  // Shared, so that copies are cheap.
};

// A string that an automaton accepts has at most so many characters. It is violated as soon as the string
// could no longer end in time.
class LengthLimit {
 public:
  // A quoted string is JSON's. Any other has no escapes, and ends when the automaton accepts it.
  LengthLimit(Automaton automaton, int max, bool is_quoted)
      : automaton_(std::make_shared<Automaton>(std::move(automaton))), left_(max), is_quoted_(is_quoted) {}

  Progress read(char byte);
  // Whether the bytes so far end between characters, or in one that can still turn out to fit.
  bool can_pause() const;

 private:
  std::optional<char32_t> finished_character() const;
  CharacterSet possible_characters() const;

  std::shared_ptr<const Automaton> automaton_;
  int state_ = 0, left_;
  bool is_quoted_;
  std::string partial_;  // The bytes of an unfinished character or escape.
};

using Check = std::variant<DistinctMembers, LengthLimit>;

using Checks = std::map<std::string, Check>;  // By the name of the capture that starts each.

}  // namespace octavo::sampling::schema
