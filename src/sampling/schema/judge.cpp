#include "sampling/schema/judge.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/unicode.h"

namespace octavo::sampling::schema {
namespace {

constexpr int kMaxFitDepth = 500;
constexpr int kMaxOverlapDepth = 4;  // Branches must differ within this many levels of objects and arrays.

// JSON Schema's equality, for which the order of keys does not matter.
bool is_equal(const Json& a, const Json& b) {
  return a.is_structured() && b.is_structured() ? formats::Json(a) == formats::Json(b) : a == b;
}

bool fits_number(const Json& number, const Case& one) {
  const auto divides = [&](Node step) {
    if (number.is_number_unsigned() && step->is_number_unsigned() && *step != 0)
      return number.get<std::uint64_t>() % step->get<std::uint64_t>() == 0;
    if (number.is_number_integer() && step->is_number_unsigned() && step->get<std::int64_t>() > 0)
      return number.get<std::int64_t>() % step->get<std::int64_t>() == 0;
    const double quotient = number.get<double>() / step->get<double>();
    return std::abs(quotient - std::round(quotient)) <= 1e-14 * std::abs(quotient);
  };
  return std::ranges::all_of(one.bounds(), [&](const Bound& bound) { return bound.admits(number); }) &&
         std::ranges::all_of(one.all("multipleOf"), divides);
}

bool numbers_may_overlap(const Case& ours, const Case& theirs) {
  const std::vector<Bound> other = theirs.bounds();
  return std::ranges::none_of(ours.bounds(), [&](const Bound& a) {
    return std::ranges::any_of(other, [&](const Bound& b) {
      return a.is_lower != b.is_lower && !(a.admits(*b.value) && b.admits(*a.value));
    });
  });
}

// The types of which every value fits the case.
Types types_covered_by(const Case& one) {
  if (one.literals() || !one.rivals.empty()) return 0;
  Types types = one.types();
  for (const Node part : one.parts) {
    for (const auto& item : part->items()) types &= ~types_constrained_by(item.key());
  }
  return types;
}

}  // namespace

bool Judge::fits(const Json& value, const Conjunction& schemas) {
  if (++depth_ > kMaxFitDepth) document_.refuse(document_.root(), "a cycle of references");
  const bool result =
      std::ranges::any_of(cases_.of(schemas), [&](const Case& one) { return fits(value, one); });
  --depth_;
  return result;
}

bool Judge::fits(const Json& value, const Case& one) {
  document_.spend(1);
  const auto is_value = [&](const Json& other) { return is_equal(value, other); };
  const auto lists_value = [&](Node list) {
    // The value is usually one of the list's own, and comparing objects is slow.
    return std::any_of(list->begin(), list->end(), [&](const Json& other) { return &other == &value; }) ||
           std::any_of(list->begin(), list->end(), is_value);
  };
  return std::ranges::all_of(one.all("const"), [&](Node other) { return is_value(*other); }) &&
         std::ranges::all_of(one.all("enum"), lists_value) && (one.types() & type_of(value)) != 0 &&
         fits_keywords(value, one) &&
         std::ranges::none_of(one.rivals, [&](Node rival) { return fits(value, Conjunction{rival}); });
}

bool Judge::fits_keywords(const Json& value, const Case& one) {
  if (value.is_number()) return fits_number(value, one);
  if (value.is_array()) return fits_array(value, one);
  if (value.is_object()) return fits_object(value, one);
  if (!value.is_string()) return true;
  const auto& text = value.get_ref<const std::string&>();
  return one.counts("Length").contains(base::count_characters(text)) &&
         std::ranges::all_of(one.parts, [&](Node part) {
           return !part->contains("pattern") || document_.pattern((*part)["pattern"], part).matches(text);
         });
}

bool Judge::fits_array(const Json& array, const Case& one) {
  for (std::size_t index = 0; index < array.size(); ++index) {
    if (!fits(array[index], one.item(index))) return false;
  }
  return one.counts("Items").contains(array.size()) &&
         (!one.has_unique_items() ||
          std::set<formats::Json>(array.begin(), array.end()).size() == array.size());
}

bool Judge::fits_object(const Json& object, const Case& one) {
  for (const auto& item : object.items()) {
    if (!fits(item.key(), one.all("propertyNames")) ||
        !fits(item.value(), one.property(item.key(), document_)))
      return false;
  }
  return one.counts("Properties").contains(object.size()) &&
         std::ranges::all_of(one.required_names(),
                             [&](const std::string& name) { return object.contains(name); });
}

Types Judge::types_to_write(const Case& one) {
  Types types = one.written_types();
  for (const Node rival : one.rivals) {
    for (const Case& other : cases_.of({rival})) types &= ~types_covered_by(other);
  }
  if ((types & kFraction) != 0) types |= kInteger;  // The grammar of numbers includes the integers.
  for (const Node rival : one.rivals) {
    for (const Case& other : cases_.of({rival})) {
      if (!may_overlap(one, types, other, 0)) continue;
      document_.refuse(rival, "values in common with the schema that must exclude it by oneOf or not",
                       "use anyOf, or tell them apart by a type or a required const");
    }
  }
  return types;
}

bool Judge::may_overlap(const Conjunction& ours, const Conjunction& theirs, int depth) {
  return std::ranges::any_of(cases_.of(ours), [&](const Case& one) {
    return std::ranges::any_of(cases_.of(theirs), [&](const Case& other) {
      return may_overlap(one, one.written_types(), other, depth);
    });
  });
}

bool Judge::may_overlap(const Case& ours, Types types, const Case& theirs, int depth) {
  document_.spend(2);
  if (const auto literals = ours.literals())
    return std::ranges::any_of(*literals,
                               [&](Node value) { return fits(*value, ours) && fits(*value, theirs); });
  if (const auto literals = theirs.literals()) {
    return std::ranges::any_of(*literals, [&](Node value) {
      return (type_of(*value) & types) != 0 && fits_keywords(*value, ours) && fits(*value, theirs);
    });
  }
  const auto shares = [&](Types some) { return (types & theirs.types() & some) != 0; };
  return depth > kMaxOverlapDepth || shares(kNull | kBoolean) ||
         (shares(kNumber) && numbers_may_overlap(ours, theirs)) ||
         (shares(kString) && strings_may_overlap(ours, theirs)) ||
         (shares(kArray) && arrays_may_overlap(ours, theirs, depth + 1)) ||
         (shares(kObject) && objects_may_overlap(ours, theirs, depth + 1));
}

bool Judge::strings_may_overlap(const Case& ours, const Case& theirs) {
  Automaton common = Automaton::any();
  for (const Case* one : {&ours, &theirs}) {
    for (const Node part : one->parts) {
      if (part->contains("pattern")) common = common & document_.pattern((*part)["pattern"], part);
      document_.spend(common.size());
    }
  }
  return !common.empty() && ours.counts("Length").overlaps(theirs.counts("Length"));
}

bool Judge::arrays_may_overlap(const Case& ours, const Case& theirs, int depth) {
  const CountRange a = ours.counts("Items"), b = theirs.counts("Items");
  const std::size_t distinct = std::max(ours.prefix_size(), theirs.prefix_size()) + 1;
  for (std::size_t index = 0; index < std::min<std::size_t>(std::max(a.min, b.min), distinct); ++index) {
    if (!may_overlap(ours.item(index), theirs.item(index), depth)) return false;
  }
  return a.overlaps(b);
}

bool Judge::objects_may_overlap(const Case& ours, const Case& theirs, int depth) {
  const std::vector<std::string> written = ours.property_names();
  const bool writes_others = ours.writes_further_properties() || !ours.all("patternProperties").empty();
  for (const Case* one : {&ours, &theirs}) {
    for (const std::string& name : one->required_names()) {
      if (!writes_others && std::ranges::find(written, name) == written.end()) return false;
      if (!may_overlap(ours.property(name, document_), theirs.property(name, document_), depth)) return false;
    }
  }
  return ours.counts("Properties").overlaps(theirs.counts("Properties"));
}

}  // namespace octavo::sampling::schema
