#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "sampling/schema/document.h"

namespace octavo::sampling::schema {

using Conjunction = std::vector<Node>;  // Schemas that a value must fit together. If empty, any value fits.

struct CountRange {
  int min = 0;
  std::optional<int> max;

  bool contains(std::size_t count) const { return std::cmp_greater_equal(count, min) && allows_up_to(count); }
  bool allows_up_to(std::size_t count) const { return !max || std::cmp_less_equal(count, *max); }
  bool overlaps(const CountRange& other) const { return allows_up_to(other.min) && other.allows_up_to(min); }
};

struct Bound {
  Node value;
  bool is_lower, is_exclusive;

  bool admits(const Json& number) const {
    return number == *value ? !is_exclusive : (number > *value) == is_lower;
  }
};

// One way to fit a schema: what is left after following $ref and allOf, and choosing a branch of each anyOf
// and oneOf. A value must fit the other keywords of every part, and none of the rivals.
struct Case {
  Conjunction parts;
  std::vector<Node> rivals;        // The branches of a oneOf that were not chosen, and each "not".
  std::size_t enclosed_parts = 0;  // The first part and those that lie within it, which come next.

  std::vector<Node> all(const char* keyword) const;  // The keyword's value in each part that has it.
  Types types() const;
  // Without a "type", only the types that the keywords speak of are written.
  Types written_types() const;
  std::optional<std::vector<Node>> literals() const;  // From const or enum. Other keywords may rule some out.
  std::vector<Bound> bounds() const;
  CountRange counts(const std::string& unit) const;  // `unit` is "Length", "Items" or "Properties".

  std::size_t prefix_size() const;  // The number of leading items that have schemas of their own.
  Conjunction item(std::size_t index) const;
  bool has_unique_items() const;
  bool writes_further_items() const;

  std::vector<std::string> property_names() const;  // Those described or required, in order.
  std::vector<std::string> required_names() const;
  Conjunction property(const std::string& name, Document& document) const;
  // The schemas of a property that no part names, given the schemas of the patterns that its name matches.
  Conjunction unnamed_property(const Conjunction& matched) const;
  bool writes_further_properties() const;  // Whether those appear that match no name and no pattern.
};

// Splits schemas into their cases, and remembers the results.
class Cases {
 public:
  explicit Cases(Document& document) : document_(document) {}

  const std::vector<Case>& of(const Conjunction& schemas);

 private:
  std::vector<Case> expand(Node schema);
  std::vector<Case> branches(const Json& list, bool is_exclusive);
  std::vector<Case> combine(const std::vector<Case>& left, const std::vector<Case>& right);

  Document& document_;
  std::map<Conjunction, std::vector<Case>> known_;
  int depth_ = 0;
};

}  // namespace octavo::sampling::schema
