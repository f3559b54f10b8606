#include "sampling/schema/object_rules.h"

#include <algorithm>
#include <set>

namespace octavo::sampling::schema {
namespace {

// XGrammar computes a mask for each property that may come next, and other requests wait for that.
constexpr std::size_t kMaxOptionalProperties = 256;

struct NameGroup {
  Automaton names;
  Conjunction matched;  // The schemas of the patterns that these names match.
};

std::vector<NameGroup> groups_by_pattern(const Case& one, const std::vector<std::string>& named,
                                         Document& document) {
  std::vector<NameGroup> groups{{~Automaton::one_of(named), {}}};
  for (const Node patterns : one.all("patternProperties")) {
    for (const auto& item : patterns->items()) {
      const Automaton& pattern = document.pattern(item.key(), &item.value());
      for (const NameGroup& group : std::exchange(groups, {})) {
        document.spend(100 * static_cast<std::size_t>(group.names.size() + pattern.size()));
        groups.push_back({group.names & ~pattern, group.matched});
        groups.push_back({group.names & pattern, group.matched});
        groups.back().matched.push_back(&item.value());
      }
      std::erase_if(groups, [](const NameGroup& group) { return group.names.empty(); });
    }
  }
  return groups;
}

// The names of the case's enum or const, or without one, any name.
Automaton listed_names(const Case& name_case, Judge& judge) {
  const auto literals = name_case.literals();
  if (!literals && !name_case.rivals.empty()) throw Unenforceable("oneOf or not in propertyNames");
  if (!literals) return Automaton::any();
  std::vector<std::string> names;
  for (const Node name : *literals) {
    if (name->is_string() && judge.fits(*name, name_case)) names.push_back(*name);
  }
  return Automaton::one_of(names);
}

}  // namespace

Properties properties_of(const Case& one, Document& document, Cases& cases, Judge& judge) {
  const Conjunction name_schemas = one.all("propertyNames");
  const std::vector<std::string> names = one.property_names(), required_list = one.required_names();
  const std::set required(required_list.begin(), required_list.end());
  if (names.size() - required.size() > kMaxOptionalProperties)
    throw Unenforceable("more than 256 optional properties");
  Properties properties;
  for (const std::string& name : names) {
    const bool is_required = required.contains(name);
    if (judge.fits(name, name_schemas)) {
      properties.named.push_back({name, one.property(name, document), is_required});
    } else if (is_required) {
      throw Unenforceable("a required property that propertyNames rules out");
    }
  }
  const bool is_open = one.writes_further_properties() && !cases.of(one.unnamed_property({})).empty();
  if (!is_open && one.all("patternProperties").empty()) return properties;
  for (const auto& [group, matched] : groups_by_pattern(one, names, document)) {
    for (const Case& name_case : cases.of(name_schemas)) {
      if ((is_open || !matched.empty()) && (name_case.types() & kString) != 0)
        properties.further.push_back(
            {group & listed_names(name_case, judge), &name_case, one.unnamed_property(matched)});
    }
  }
  return properties;
}

// There are two rules for each named member and each count of members before it: `next` writes this member or
// a later one, and `rest` may also end the list. Counts that no bound tells apart share their rules.
Sequence member_list(const Members& members, Rules& rules) {
  const CountRange& counts = members.counts;
  const int named = static_cast<int>(members.named.size());
  const bool max_matters = counts.max && (*counts.max < named || !members.further.empty());
  const int top_count = std::min(std::max(max_matters ? *counts.max : counts.min, 1), std::max(named, 1));
  const Sequence further = rules.add(members.further);
  std::vector<Sequence> next(top_count + 1), rest(top_count + 1);
  bool may_end = true;
  for (int index = named; index >= 0; --index) {
    may_end = may_end && (index == named || !members.named[index].is_required);
    for (int count = 0; count <= std::min(index, top_count); ++count) {
      const Rule choice = rules.add();
      if (index < named && !members.named[index].is_required) rules.extend(choice, next[count]);
      if (counts.allows_up_to(count + 1) && index < named) {
        rules.extend(choice, members.named[index].text + rest[std::min(count + 1, top_count)]);
      } else if (counts.allows_up_to(count + 1)) {
        const auto left = [&](int bound) { return std::max(bound - count - 1, 0); };
        const std::optional<int> max = counts.max ? std::optional(left(*counts.max)) : std::nullopt;
        rules.extend(
            choice, further + rules.repeat(members.separator + further, left(counts.min), max) + members.end);
      }
      const Rule choice_or_end = rules.add({(count > 0 ? members.separator : Sequence()) + choice});
      if (may_end && counts.contains(count)) rules.extend(choice_or_end, members.end);
      next[count] = choice;
      rest[count] = choice_or_end;
    }
  }
  return rest.front();
}

}  // namespace octavo::sampling::schema
