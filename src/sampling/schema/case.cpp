#include "sampling/schema/case.h"

#include <algorithm>
#include <set>

namespace octavo::sampling::schema {
namespace {

constexpr int kMaxExpansionDepth = 500;
// XGrammar computes a mask for each case that an answer may be in, and other requests wait for that.
constexpr std::size_t kMaxCases = 1000;
constexpr double kLargestCount = 1e6;  // A larger maximum is no limit in practice, and is lowered to this.

Node prefix_of(Node part) {
  const Node items = find(part, "items");
  return items != nullptr && items->is_array() ? items : find(part, "prefixItems");
}

// The schema of the items after the prefix.
Node rest_of(Node part) {
  const Node items = find(part, "items");
  return items != nullptr && items->is_array() ? find(part, "additionalItems") : items;
}

void add_new(std::vector<Node>& nodes, const std::vector<Node>& more) {
  const std::set<Node> present(nodes.begin(), nodes.end());
  std::ranges::copy_if(more, std::back_inserter(nodes), [&](Node node) { return !present.contains(node); });
}

}  // namespace

std::vector<Node> Case::all(const char* keyword) const {
  std::vector<Node> values;
  for (const Node part : parts) {
    if (const Node value = find(part, keyword)) values.push_back(value);
  }
  return values;
}

Types Case::types() const {
  Types types = kAnyType;
  for (const Node names : all("type")) types &= types_named(*names);
  return types;
}

Types Case::written_types() const {
  if (!all("type").empty()) return types();
  Types implied = 0;
  for (const Node part : parts) {
    for (const auto& item : part->items()) implied |= types_constrained_by(item.key());
  }
  return implied != 0 ? implied : kAnyType;
}

std::optional<std::vector<Node>> Case::literals() const {
  if (std::vector<Node> constants = all("const"); !constants.empty()) return constants;
  const std::vector<Node> lists = all("enum");
  if (lists.empty()) return std::nullopt;
  std::vector<Node> values;
  for (const Json& value : *lists.front()) values.push_back(&value);
  return values;
}

std::vector<Bound> Case::bounds() const {
  std::vector<Bound> bounds;
  for (const Node part : parts) {
    for (const bool is_lower : {true, false}) {
      const Node exclusive = find(part, is_lower ? "exclusiveMinimum" : "exclusiveMaximum");
      if (exclusive != nullptr && exclusive->is_number()) bounds.push_back({exclusive, is_lower, true});
      if (const Node value = find(part, is_lower ? "minimum" : "maximum"))
        bounds.push_back({value, is_lower, exclusive != nullptr && *exclusive == true});
    }
  }
  return bounds;
}

CountRange Case::counts(const std::string& unit) const {
  CountRange range;
  for (const Node min : all(("min" + unit).c_str())) range.min = std::max(range.min, min->get<int>());
  for (const Node max : all(("max" + unit).c_str())) {
    const int count = static_cast<int>(std::min(max->get<double>(), kLargestCount));
    range.max = std::min(range.max.value_or(count), count);
  }
  return range;
}

std::size_t Case::prefix_size() const {
  std::size_t size = 0;
  for (const Node part : parts) {
    if (const Node prefix = prefix_of(part)) size = std::max(size, prefix->size());
  }
  return size;
}

// What the first part and those within it describe counts as evaluated for it. Another part's "unevaluated"
// keywords are applied to all that it does not describe itself, which can only be stricter.
Conjunction Case::item(std::size_t index) const {
  Conjunction schemas;
  bool is_evaluated = false;
  for (std::size_t at = parts.size(); at-- > 0;) {
    const Node prefix = prefix_of(parts[at]);
    Node own = prefix != nullptr && index < prefix->size() ? &(*prefix)[index] : rest_of(parts[at]);
    if (own == nullptr && (at > 0 || !is_evaluated)) own = find(parts[at], "unevaluatedItems");
    if (own != nullptr) schemas.insert(schemas.begin(), own);
    is_evaluated |= own != nullptr && at < enclosed_parts;
  }
  return schemas;
}

bool Case::has_unique_items() const {
  return std::ranges::any_of(all("uniqueItems"), [](Node value) { return *value == true; });
}

bool Case::writes_further_items() const {
  const std::size_t size = prefix_size();
  return size == 0 || !item(size).empty() || std::cmp_greater(counts("Items").min, size);
}

std::vector<std::string> Case::required_names() const {
  std::vector<std::string> names;
  for (const Node list : all("required")) names.insert(names.end(), list->begin(), list->end());
  return names;
}

std::vector<std::string> Case::property_names() const {
  std::vector<std::string> names;
  for (const Node properties : all("properties")) {
    for (const auto& item : properties->items()) names.push_back(item.key());
  }
  std::ranges::copy(required_names(), std::back_inserter(names));
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

Conjunction Case::property(const std::string& name, Document& document) const {
  Conjunction matched;
  for (const Node properties : all("properties")) {
    if (properties->contains(name)) matched.push_back(&(*properties)[name]);
  }
  for (const Node patterns : all("patternProperties")) {
    for (const auto& item : patterns->items()) {
      if (document.pattern(item.key(), &item.value()).matches(name)) matched.push_back(&item.value());
    }
  }
  return unnamed_property(matched);
}

Conjunction Case::unnamed_property(const Conjunction& matched) const {
  const auto describes = [&](Node part, const char* keyword) {
    const Node schemas = find(part, keyword);
    return schemas != nullptr && std::any_of(schemas->begin(), schemas->end(), [&](const Json& schema) {
             return std::ranges::find(matched, &schema) != matched.end();
           });
  };
  Conjunction schemas = matched;
  bool is_evaluated = false;
  for (std::size_t at = parts.size(); at-- > 0;) {
    const bool is_described = describes(parts[at], "properties") || describes(parts[at], "patternProperties");
    Node other = find(parts[at], "additionalProperties");
    if (other == nullptr && (at > 0 || !is_evaluated)) other = find(parts[at], "unevaluatedProperties");
    if (other != nullptr && !is_described) schemas.push_back(other);
    is_evaluated |= (is_described || other != nullptr) && at < enclosed_parts;
  }
  return schemas;
}

bool Case::writes_further_properties() const {
  if (!unnamed_property({}).empty()) return true;
  if (!all("patternProperties").empty()) return false;
  return all("properties").empty() || counts("Properties").min > std::ssize(property_names());
}

const std::vector<Case>& Cases::of(const Conjunction& schemas) {
  if (const auto known = known_.find(schemas); known != known_.end()) return known->second;
  std::vector<Case> cases(1);
  for (const Node schema : schemas) {
    cases = combine(cases, schemas.size() == 1 ? expand(schema) : of({schema}));
    for (Case& one : cases) {
      if (one.enclosed_parts == 0) one.enclosed_parts = one.parts.size();
    }
  }
  return known_[schemas] = std::move(cases);
}

std::vector<Case> Cases::expand(Node schema) {
  if (schema->is_boolean()) return std::vector<Case>(*schema == true ? 1 : 0);
  if (++depth_ > kMaxExpansionDepth)
    document_.refuse(schema, "a cycle of references, or a chain of more than 500", "write some in place");
  std::vector<Case> cases{{.parts = {schema}}};
  if (const Node rival = find(schema, "not")) cases.front().rivals.push_back(rival);
  if (const Node reference = find(schema, "$ref"))
    cases = combine(cases, of({document_.resolve(*reference)}));
  if (const Node list = find(schema, "allOf")) {
    for (const Json& part : *list) cases = combine(cases, of({&part}));
  }
  if (const Node list = find(schema, "anyOf")) cases = combine(cases, branches(*list, false));
  if (const Node list = find(schema, "oneOf")) cases = combine(cases, branches(*list, true));
  --depth_;
  return cases;
}

std::vector<Case> Cases::branches(const Json& list, bool is_exclusive) {
  std::vector<Case> cases;
  for (const Json& branch : list) {
    for (Case one : of({&branch})) {
      for (std::size_t index = 0; is_exclusive && index < list.size(); ++index) {
        if (&list[index] != &branch) one.rivals.push_back(&list[index]);
      }
      document_.spend(1 + one.parts.size() + one.rivals.size() / 4);
      cases.push_back(std::move(one));
    }
  }
  return cases;
}

std::vector<Case> Cases::combine(const std::vector<Case>& left, const std::vector<Case>& right) {
  std::vector<Case> cases;
  for (const Case& first : left) {
    for (const Case& second : right) {
      Case both = first;
      add_new(both.parts, second.parts);
      add_new(both.rivals, second.rivals);
      document_.spend(10 + both.parts.size() + both.rivals.size() / 4);
      if (both.types() != 0) cases.push_back(std::move(both));
      if (cases.size() > kMaxCases)
        document_.refuse(first.parts.empty() ? document_.root() : first.parts.front(),
                         "more than 1000 choices in anyOf and oneOf", "use fewer");
    }
  }
  return cases;
}

}  // namespace octavo::sampling::schema
