#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>

#include "sampling/automata/characters.h"

namespace octavo::sampling {

// Thrown for a constraint that no automaton of a bearable size expresses. The message is a noun phrase, such
// as "a lookbehind", which the caller puts into a sentence.
struct Unenforceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A set of strings, as a deterministic automaton over characters. It starts in state 0. Every state that an
// edge leads to can reach an accepting one.
class Automaton {
 public:
  static constexpr int kDead = -1;

  // Builds the automaton whose states are all the values that `step` reaches from `start`.
  // `step(state, character)` gives the next state, or nothing; it is called with one character of each group.
  template <class State, class Step, class Accepts>
  static Automaton explore(Alphabet alphabet, const State& start, const Step& step, const Accepts& accepts);

  static Automaton any();
  static Automaton one_of(const std::vector<std::string>& texts);

  int size() const { return static_cast<int>(distances_.size()); }
  bool empty() const { return distance(0) == kDead; }
  bool accepts(int state) const { return state != kDead && distance(state) == 0; }
  int distance(int state) const { return distances_[state]; }  // The fewest characters to an accepting state.
  int next(int state, char32_t character) const;
  std::map<int, CharacterSet> edges(int state) const;  // For each next state, the characters that lead there.
  bool matches(std::string_view text) const;

  Automaton operator&(const Automaton& other) const;
  Automaton operator~() const;
  Automaton with_length(int min, std::optional<int> max) const;
  Automaton followed_by(std::string_view ascii) const;

 private:
  static void check_size(std::size_t states, std::size_t groups);

  Automaton(Alphabet alphabet, std::vector<int> table, const std::vector<bool>& is_accepting);
  std::span<const int> row(int state) const { return {&table_[state * alphabet_.size()], alphabet_.size()}; }
  void measure_distances(const std::vector<bool>& is_accepting);
  void merge_equal_states();

  Alphabet alphabet_;
  std::vector<int> table_;  // The next state, indexed by [state][group].
  std::vector<int> distances_;
};

template <class State, class Step, class Accepts>
Automaton Automaton::explore(Alphabet alphabet, const State& start, const Step& step,
                             const Accepts& accepts) {
  std::map<State, int> numbers{{start, 0}};
  std::vector<const State*> states{&numbers.begin()->first};
  std::vector<int> table;
  std::vector<bool> is_accepting;
  while (is_accepting.size() < states.size()) {
    check_size(states.size(), alphabet.size());
    const State& state = *states[is_accepting.size()];
    is_accepting.push_back(accepts(state));
    for (const CharacterSet& group : alphabet) {
      table.push_back(kDead);
      const std::optional<State> next = step(state, group.ranges().front().first);
      if (!next) continue;
      const auto [entry, is_new] = numbers.emplace(*next, static_cast<int>(states.size()));
      if (is_new) states.push_back(&entry->first);
      table.back() = entry->second;
    }
  }
  return {std::move(alphabet), std::move(table), is_accepting};
}

}  // namespace octavo::sampling
