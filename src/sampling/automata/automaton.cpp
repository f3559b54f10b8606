#include "sampling/automata/automaton.h"

#include <algorithm>
#include <set>

#include "base/unicode.h"

namespace octavo::sampling {
namespace {

constexpr std::size_t kMaxStates = 100'000, kMaxTableSize = 4'000'000;

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  for (; !text.empty(); text.remove_prefix(base::first_character_bytes(text)))
    characters += base::first_code_point(text);
  return characters;
}

Alphabet split_off(Alphabet sets, const std::set<char32_t>& characters) {
  for (const char32_t character : characters) sets.push_back(CharacterSet::of(character));
  return alphabet_of(sets);
}

}  // namespace

void Automaton::check_size(std::size_t states, std::size_t groups) {
  if (states > kMaxStates || states * groups > kMaxTableSize)
    throw Unenforceable("constraints that need too many states");
}

Automaton::Automaton(Alphabet alphabet, std::vector<int> table, const std::vector<bool>& is_accepting)
    : alphabet_(std::move(alphabet)), table_(std::move(table)) {
  measure_distances(is_accepting);
  for (int& next : table_) next = next == kDead || distance(next) == kDead ? kDead : next;
  merge_equal_states();
}

void Automaton::measure_distances(const std::vector<bool>& is_accepting) {
  distances_.assign(is_accepting.size(), kDead);
  std::vector<std::vector<int>> sources(size());
  std::vector<int> queue;
  for (int state = 0; state < size(); ++state) {
    for (const int next : row(state)) {
      if (next != kDead) sources[next].push_back(state);
    }
    if (!is_accepting[state]) continue;
    distances_[state] = 0;
    queue.push_back(state);
  }
  for (std::size_t done = 0; done < queue.size(); ++done) {
    for (const int source : sources[queue[done]]) {
      if (distances_[source] != kDead) continue;
      distances_[source] = distances_[queue[done]] + 1;
      queue.push_back(source);
    }
  }
}

// Moore's algorithm. A long chain needs a round for each of its states, and has nothing to merge, so the
// rounds are limited.
void Automaton::merge_equal_states() {
  std::vector<int> blocks = distances_;
  std::size_t block_count = 0;
  for (std::size_t work = 0; work < kMaxTableSize; work += table_.size() + 16 * distances_.size()) {
    std::map<std::vector<int>, int> numbers;
    std::vector<int> refined, table, distances;
    for (int state = 0; state < size(); ++state) {
      std::vector<int> signature;
      for (const int next : row(state)) signature.push_back(next == kDead ? kDead : blocks[next]);
      signature.push_back(blocks[state]);
      const auto [entry, is_new] = numbers.emplace(signature, static_cast<int>(numbers.size()));
      refined.push_back(entry->second);
      if (!is_new) continue;
      table.insert(table.end(), signature.begin(), signature.end() - 1);
      distances.push_back(distance(state));
    }
    if (numbers.size() == block_count) {
      table_ = std::move(table);
      distances_ = std::move(distances);
      return;
    }
    block_count = numbers.size();
    blocks = std::move(refined);
  }
}

Automaton Automaton::any() { return {{CharacterSet::all()}, {0}, {true}}; }

Automaton Automaton::one_of(const std::vector<std::string>& texts) {
  std::set<std::u32string> words;
  std::set<char32_t> characters;
  for (const std::string& text : texts) {
    const std::u32string& word = *words.insert(characters_of(text)).first;
    characters.insert(word.begin(), word.end());
  }
  // A prefix, as the first word that starts with it, and its length.
  using Prefix = std::pair<const std::u32string*, std::size_t>;
  if (words.empty()) return ~any();
  const auto step = [&](Prefix prefix, char32_t character) -> std::optional<Prefix> {
    const std::u32string longer = prefix.first->substr(0, prefix.second) + character;
    const auto word = words.lower_bound(longer);
    if (word == words.end() || !word->starts_with(longer)) return std::nullopt;
    return Prefix{&*word, longer.size()};
  };
  return explore(split_off({}, characters), Prefix{&*words.begin(), 0}, step,
                 [](Prefix prefix) { return prefix.first->size() == prefix.second; });
}

int Automaton::next(int state, char32_t character) const {
  const auto group =
      std::ranges::find_if(alphabet_, [&](const CharacterSet& set) { return set.contains(character); });
  return state == kDead || group == alphabet_.end() ? kDead : row(state)[group - alphabet_.begin()];
}

std::map<int, CharacterSet> Automaton::edges(int state) const {
  std::map<int, CharacterSet> edges;
  for (std::size_t group = 0; group < alphabet_.size(); ++group) {
    if (const int next = row(state)[group]; next != kDead) edges[next] = edges[next] | alphabet_[group];
  }
  return edges;
}

bool Automaton::matches(std::string_view text) const {
  int state = 0;
  for (const char32_t character : characters_of(text)) state = next(state, character);
  return accepts(state);
}

Automaton Automaton::operator&(const Automaton& other) const {
  using Pair = std::pair<int, int>;
  Alphabet sets = alphabet_;
  sets.insert(sets.end(), other.alphabet_.begin(), other.alphabet_.end());
  const auto step = [&](Pair states, char32_t character) -> std::optional<Pair> {
    const Pair after{next(states.first, character), other.next(states.second, character)};
    if (after.first == kDead || after.second == kDead) return std::nullopt;
    return after;
  };
  return explore(alphabet_of(sets), Pair{0, 0}, step,
                 [&](Pair states) { return accepts(states.first) && other.accepts(states.second); });
}

Automaton Automaton::operator~() const {
  return explore(
      alphabet_, 0, [&](int state, char32_t character) { return next(state, character); },
      [&](int state) { return !accepts(state); });
}

Automaton Automaton::with_length(int min, std::optional<int> max) const {
  const auto step = [&](int length, char32_t /*character*/) -> std::optional<int> {
    if (max && length >= *max) return std::nullopt;
    return max ? length + 1 : std::min(length + 1, min);
  };
  return *this & explore({CharacterSet::all()}, 0, step, [&](int length) { return length >= min; });
}

Automaton Automaton::followed_by(std::string_view ascii) const {
  // This automaton's state, and the lengths of those prefixes of `ascii` that may just have been read.
  using State = std::pair<int, std::set<std::size_t>>;
  const auto in_state = [&](int state) {
    return State{state, accepts(state) ? std::set<std::size_t>{0} : std::set<std::size_t>{}};
  };
  const auto step = [&](const State& state, char32_t character) {
    State after = in_state(next(state.first, character));
    for (const std::size_t length : state.second) {
      if (length < ascii.size() && static_cast<char32_t>(ascii[length]) == character)
        after.second.insert(length + 1);
    }
    return after;
  };
  return explore(split_off(alphabet_, {ascii.begin(), ascii.end()}), in_state(0), step,
                 [&](const State& state) { return state.second.contains(ascii.size()); });
}

}  // namespace octavo::sampling
