#include "sampling/schema/rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "sampling/automata/automaton.h"

namespace octavo::sampling::schema {
namespace {

constexpr std::size_t kMaxRules = 60'000;

}  // namespace

Sequence Sequence::operator+(const Sequence& next) const {
  Sequence both{ebnf + next.ebnf, rules};
  both.rules.insert(both.rules.end(), next.rules.begin(), next.rules.end());
  return both;
}

Sequence literal(std::string_view text) {
  std::string ebnf = " \"";
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte != '"' && byte != '\\';
    ebnf += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\u{:04x}", byte);
  }
  return {ebnf + '"'};
}

Sequence any_of(const CharacterSet& characters) {
  std::string ebnf = " [";
  for (const auto [first, last] : characters.ranges())
    ebnf += fmt::format("\\U{:08x}-\\U{:08x}", std::uint32_t{first}, std::uint32_t{last});
  return {ebnf + ']'};
}

Rule::operator Sequence() const { return {fmt::format(" r{}", number), {number}}; }

Rule Rules::add(std::vector<Sequence> alternatives, std::string capture) {
  if (rules_.size() == kMaxRules) throw Unenforceable("constraints that need more than 60,000 rules");
  rules_.push_back({std::move(alternatives), std::move(capture)});
  return {static_cast<int>(rules_.size()) - 1};
}

Sequence Rules::repeat(const Sequence& body, int min, std::optional<int> max) {
  if (max == 0 && min == 0) return {};
  if (max && *max < min) return add();
  const Sequence some{
      fmt::format(" ({}){{{},{}}}", body.ebnf, std::max(min, 1), max ? std::to_string(*max) : ""),
      body.rules};
  return min > 0 ? some : add({{}, some});
}

std::vector<bool> Rules::find_productive() const {
  struct Waiting {
    int rule;
    std::size_t unproven;  // The alternative's references to rules that are not known to be productive.
  };
  std::vector<Waiting> alternatives;
  std::vector<std::vector<std::size_t>> users(rules_.size());
  std::vector<int> proven;
  for (int rule = 0; rule < std::ssize(rules_); ++rule) {
    for (const Sequence& alternative : rules_[rule].alternatives) {
      for (const int used : alternative.rules) users[used].push_back(alternatives.size());
      alternatives.push_back({rule, alternative.rules.size()});
      if (alternative.rules.empty()) proven.push_back(rule);
    }
  }
  std::vector<bool> is_productive(rules_.size());
  while (!proven.empty()) {
    const int rule = proven.back();
    proven.pop_back();
    if (is_productive[rule]) continue;
    is_productive[rule] = true;
    for (const std::size_t user : users[rule]) {
      if (--alternatives[user].unproven == 0) proven.push_back(alternatives[user].rule);
    }
  }
  return is_productive;
}

std::optional<std::string> Rules::to_ebnf(Rule root) const {
  const std::vector<bool> is_productive = find_productive();
  if (!is_productive[root.number]) return std::nullopt;
  std::string ebnf = fmt::format("root ::= r{}\n", root.number);
  std::vector<bool> is_written(rules_.size());
  for (std::vector<int> pending{root.number}; !pending.empty();) {
    const int rule = pending.back();
    pending.pop_back();
    if (is_written[rule]) continue;
    is_written[rule] = true;
    const auto& [alternatives, capture] = rules_[rule];
    ebnf += fmt::format("r{}{} ::=", rule, capture.empty() ? "" : fmt::format("[capture=\"{}\"]", capture));
    for (const Sequence& alternative : alternatives) {
      if (!std::ranges::all_of(alternative.rules, [&](int used) { return is_productive[used]; })) continue;
      ebnf += (alternative.ebnf.empty() ? " \"\"" : alternative.ebnf) + '|';
      pending.insert(pending.end(), alternative.rules.begin(), alternative.rules.end());
    }
    ebnf.back() = '\n';
  }
  return ebnf;
}

}  // namespace octavo::sampling::schema
