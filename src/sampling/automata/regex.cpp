#include "sampling/automata/regex.h"

#include <algorithm>
#include <set>

#include "sampling/automata/regex_syntax.h"

namespace octavo::sampling {
namespace {

constexpr std::size_t kMaxPatternBytes = 20'000;
constexpr int kMaxInstructions = 100'000, kMaxThreadSteps = 3'000'000;

// A nondeterministic automaton, as Thompson's construction gives it.
class RegexProgram {
 public:
  enum class Op : std::uint8_t { read, split, at_start, look, word_boundary };

  struct Instruction {
    Op op;
    int next;
    int other = 0;  // The second way of a split, or the start of what is looked for.
    const CharacterSet* characters = nullptr;
    bool is_negated = false;
  };

  // Reached once the pattern has matched. It reads any further text.
  static constexpr int kMatched = 0;

  explicit RegexProgram(const RegexTerm& pattern) {
    add({.op = Op::read, .next = kMatched, .characters = &*sets.insert(CharacterSet::all()).first});
    start = add({.op = Op::split, .next = compile(pattern, kMatched)});
    const int skip = add({.op = Op::read, .next = start, .characters = code[kMatched].characters});
    code[start].other = skip;
  }

  std::vector<Instruction> code;
  std::set<CharacterSet> sets;
  int start = 0;

 private:
  int add(const Instruction& instruction) {
    code.push_back(instruction);
    return static_cast<int>(code.size()) - 1;
  }

  // Returns the start of code that matches `term` and then goes to `next`.
  int compile(const RegexTerm& term, int next) {
    using Kind = RegexTerm::Kind;
    if (++compiled_terms_ > kMaxInstructions) throw Unenforceable("a pattern with too many repeats");
    switch (term.kind) {
      case Kind::character:
        return add({.op = Op::read, .next = next, .characters = &*sets.insert(term.characters).first});
      case Kind::sequence:
        for (auto part = term.parts.rbegin(); part != term.parts.rend(); ++part) next = compile(*part, next);
        return next;
      case Kind::choice: {
        int first = compile(term.parts[0], next);
        for (const RegexTerm& part : std::span(term.parts).subspan(1))
          first = add({.op = Op::split, .next = compile(part, next), .other = first});
        return first;
      }
      case Kind::repeat:
        return compile_repeat(term, next);
      case Kind::start:
        return add({.op = Op::at_start, .next = next});
      case Kind::lookahead:
        return add({Op::look, next, compile(term.parts[0], kMatched), nullptr, term.is_negated});
      case Kind::word_boundary: {
        const CharacterSet* word = &*sets.insert(term.characters).first;
        const int word_character = add({.op = Op::read, .next = kMatched, .characters = word});
        return add({Op::word_boundary, next, word_character, word, term.is_negated});
      }
    }
    return next;
  }

  int compile_repeat(const RegexTerm& term, int next) {
    int first = next;
    if (!term.max) {
      first = add({.op = Op::split, .next = next});
      const int body = compile(term.parts[0], first);
      code[first].other = body;
    }
    for (int count = term.min; count < term.max.value_or(0); ++count)
      first = add({.op = Op::split, .next = next, .other = compile(term.parts[0], first)});
    for (int count = 0; count < term.min; ++count) first = compile(term.parts[0], first);
    return first;
  }

  int compiled_terms_ = 0;
};

// The subset construction. A state is a set of threads, and each thread carries the lookaheads that it has
// passed and that are still undecided. A lookahead's progress is itself such a state.
class RegexStates {
 public:
  explicit RegexStates(const RegexProgram& program) : program_(program) {
    number({});
    number({{RegexProgram::kMatched, {}}});
  }

  int first() { return follow({{program_.start, {}}}, std::nullopt); }

  int after(int state, char32_t character) {
    if (const auto known = transitions_.find({state, character}); known != transitions_.end())
      return known->second;
    std::vector<Thread> moved;
    for (const Thread& thread : *states_[state]) {
      const RegexProgram::Instruction& instruction = program_.code[thread.at];
      if (!instruction.characters->contains(character)) continue;
      Thread next{instruction.next, {}};
      const auto holds = [&](Lookahead lookahead) {
        return require(next, {after(lookahead.state, character), lookahead.is_negated});
      };
      if (std::ranges::all_of(thread.lookaheads, holds)) moved.push_back(std::move(next));
    }
    return transitions_[{state, character}] = follow(std::move(moved), character);
  }

  bool accepts(int state) const {
    const auto holds = [&](Lookahead lookahead) { return accepts(lookahead.state) != lookahead.is_negated; };
    return std::ranges::any_of(*states_[state], [&](const Thread& thread) {
      return thread.at == RegexProgram::kMatched && std::ranges::all_of(thread.lookaheads, holds);
    });
  }

 private:
  using Op = RegexProgram::Op;

  static constexpr int kFailed = 0, kSucceeded = 1;

  struct Lookahead {
    int state;
    bool is_negated;
    auto operator<=>(const Lookahead&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  struct Thread {
    int at;
    std::set<Lookahead> lookaheads;
    auto operator<=>(const Thread&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  int number(std::set<Thread> threads) {
    const auto [entry, is_new] = numbers_.emplace(std::move(threads), static_cast<int>(states_.size()));
    if (is_new) states_.push_back(&entry->first);
    return entry->second;
  }

  // Returns false if the lookahead has already ruled the thread out.
  static bool require(Thread& thread, Lookahead lookahead) {
    if (lookahead.state <= kSucceeded) return (lookahead.state == kSucceeded) != lookahead.is_negated;
    thread.lookaheads.insert(lookahead);
    return true;
  }

  // Runs the threads until each waits for a character. `previous` is the character before this place.
  int follow(std::vector<Thread> pending, std::optional<char32_t> previous) {
    std::set<Thread> seen, waiting;
    while (!pending.empty()) {
      Thread thread = std::move(pending.back());
      pending.pop_back();
      steps_ += 1 + static_cast<int>(thread.lookaheads.size());
      if (steps_ > kMaxThreadSteps) throw Unenforceable("a pattern that needs too many states");
      if (thread.at == RegexProgram::kMatched && thread.lookaheads.empty()) return kSucceeded;
      if (!seen.insert(thread).second) continue;
      const auto [op, next, other, characters, is_negated] = program_.code[thread.at];
      if (op == Op::read) {
        waiting.insert(std::move(thread));
        continue;
      }
      if (op == Op::split) pending.push_back({other, thread.lookaheads});
      if (op == Op::at_start && previous) continue;
      if (op == Op::look || op == Op::word_boundary) {
        const bool follows_word = op == Op::word_boundary && previous && characters->contains(*previous);
        if (!require(thread, {follow({{other, {}}}, previous), is_negated != follows_word})) continue;
      }
      pending.push_back({next, std::move(thread.lookaheads)});
    }
    return number(std::move(waiting));
  }

  const RegexProgram& program_;
  std::map<std::set<Thread>, int> numbers_;
  std::vector<const std::set<Thread>*> states_;
  std::map<std::pair<int, char32_t>, int> transitions_;
  int steps_ = 0;
};

RegexTerm parse_within_limit(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) throw Unenforceable("a pattern of more than 20,000 bytes");
  return parse_regex(pattern);
}

Automaton automaton_of(const RegexTerm& pattern) {
  const RegexProgram program(pattern);
  RegexStates states(program);
  return Automaton::explore(
      alphabet_of(std::vector(program.sets.begin(), program.sets.end())), states.first(),
      [&](int state, char32_t character) { return states.after(state, character); },
      [&](int state) { return states.accepts(state); });
}

}  // namespace

Automaton strings_containing(std::string_view pattern) { return automaton_of(parse_within_limit(pattern)); }

Automaton strings_matching(std::string_view pattern) {
  return automaton_of({.parts = {parse_regex("^"), parse_within_limit(pattern), parse_regex("$")}});
}

}  // namespace octavo::sampling
