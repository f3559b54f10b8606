#include "sampling/schema/document.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/text_file.h"
#include "sampling/automata/regex.h"

namespace octavo::sampling::schema {
namespace {

constexpr std::size_t kMaxSubschemas = 20'000, kMaxLiterals = 5000, kMaxWork = 5'000'000;
constexpr int kMaxCount = 1'000'000;

// What a keyword's value must be.
enum class Form : std::uint8_t {
  any,
  boolean,
  string,
  number,
  bound,  // A number, or in draft 4 a boolean.
  positive,
  count,
  names,
  types,
  values,
  schema,
  schemas,
  schema_or_list,
  schema_map,
  unsupported
};

struct Keyword {
  std::string_view name;
  Form form;
  Types types = 0;
};

// Any other keyword is an annotation.
constexpr auto kKeywords = std::to_array<Keyword>({
    {"type", Form::types},
    {"const", Form::any},
    {"enum", Form::values},
    {"$ref", Form::string},
    {"allOf", Form::schemas},
    {"anyOf", Form::schemas},
    {"oneOf", Form::schemas},
    {"not", Form::schema},
    {"properties", Form::schema_map, kObject},
    {"patternProperties", Form::schema_map, kObject},
    {"additionalProperties", Form::schema, kObject},
    {"unevaluatedProperties", Form::schema, kObject},
    {"propertyNames", Form::schema, kObject},
    {"required", Form::names, kObject},
    {"minProperties", Form::count, kObject},
    {"maxProperties", Form::count, kObject},
    {"prefixItems", Form::schemas, kArray},
    {"items", Form::schema_or_list, kArray},
    {"additionalItems", Form::schema, kArray},
    {"unevaluatedItems", Form::schema, kArray},
    {"minItems", Form::count, kArray},
    {"maxItems", Form::count, kArray},
    {"uniqueItems", Form::boolean, kArray},
    {"pattern", Form::string, kString},
    {"minLength", Form::count, kString},
    {"maxLength", Form::count, kString},
    {"minimum", Form::number, kNumber},
    {"maximum", Form::number, kNumber},
    {"exclusiveMinimum", Form::bound, kNumber},
    {"exclusiveMaximum", Form::bound, kNumber},
    {"multipleOf", Form::positive, kNumber},
    {"if", Form::unsupported},
    {"contains", Form::unsupported},
    {"dependentRequired", Form::unsupported},
    {"dependentSchemas", Form::unsupported},
    {"dependencies", Form::unsupported},
    {"$dynamicRef", Form::unsupported},
    {"$recursiveRef", Form::unsupported},
});

const Keyword* keyword_named(std::string_view name) {
  const auto* keyword = std::ranges::find(kKeywords, name, &Keyword::name);
  return keyword == kKeywords.end() ? nullptr : keyword;
}

bool is_schema(const Json& value) { return value.is_object() || value.is_boolean(); }

// Returns what the value should have been, or null if it has the form.
const char* expectation(Form form, const Json& value) {
  const auto unless = [](bool has_form, const char* expected) { return has_form ? nullptr : expected; };
  const auto all = [&](const auto& test) { return std::all_of(value.begin(), value.end(), test); };
  switch (form) {
    case Form::boolean:
      return unless(value.is_boolean(), "true or false");
    case Form::string:
      return unless(value.is_string(), "a string");
    case Form::number:
    case Form::bound:
      return unless(value.is_number() || (form == Form::bound && value.is_boolean()), "a number");
    case Form::positive:
      return unless(value.is_number() && value > 0, "a number above zero");
    case Form::count:
      return unless(type_of(value) == kInteger && value >= 0, "a whole number that is not negative");
    case Form::names:
      return unless(value.is_array() && all([](const Json& name) { return name.is_string(); }),
                    "a list of names");
    case Form::types:
      return unless(types_named(value) != 0, "null, boolean, integer, number, string, array or object");
    case Form::values:
      return unless(value.is_array() && !value.empty(), "a list of at least one value");
    case Form::schema:
      return unless(is_schema(value), "a schema");
    case Form::schemas:
      return unless(value.is_array() && all(is_schema), "a list of schemas");
    case Form::schema_or_list:
      return unless(is_schema(value) || (value.is_array() && all(is_schema)), "a schema");
    case Form::schema_map:
      return unless(value.is_object() && all(is_schema), "an object of schemas");
    default:
      return nullptr;
  }
}

std::string percent_decoded(std::string text) {
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    const std::string digits = text.substr(at + 1, 2);
    if (text[at] == '%' && digits.find_first_not_of("0123456789abcdefABCDEF") == digits.npos)
      text.replace(at, 3, 1, static_cast<char>(std::stoi(digits, nullptr, 16)));
  }
  return text;
}

}  // namespace

Types type_of(const Json& value) {
  if (!value.is_number()) return types_named(value.type_name());
  return std::trunc(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
}

Types types_named(const Json& names) {
  constexpr auto kNames = std::to_array<std::pair<std::string_view, Types>>({{"null", kNull},
                                                                             {"boolean", kBoolean},
                                                                             {"integer", kInteger},
                                                                             {"number", kNumber},
                                                                             {"string", kString},
                                                                             {"array", kArray},
                                                                             {"object", kObject}});
  Types types = 0;
  for (const Json& name : names) {  // Iterating over a string yields that string once.
    if (!name.is_string()) return 0;
    const auto* entry = std::ranges::find(kNames, name.get_ref<const std::string&>(),
                                          &std::pair<std::string_view, Types>::first);
    if (entry == kNames.end()) return 0;
    types |= entry->second;
  }
  return types;
}

Types types_constrained_by(const std::string& keyword) {
  const Keyword* known = keyword_named(keyword);
  return known != nullptr ? known->types : 0;
}

Node find(Node schema, const char* keyword) {
  const auto value = schema->find(keyword);
  return value == schema->end() ? nullptr : &*value;
}

Document::Document(const Json& root) : root_(&root) {
  for (visit(root, "#"); !unchecked_.empty();) {
    const Node schema = unchecked_.back();
    unchecked_.pop_back();
    check(schema);
  }
}

void Document::visit(const Json& schema, const std::string& pointer) {
  if (pointers_.emplace(&schema, base::printable(pointer, 200)).second) unchecked_.push_back(&schema);
  if (pointers_.size() > kMaxSubschemas)
    refuse(root_, fmt::format("more than {} parts", kMaxSubschemas), "use fewer");
}

void Document::check(Node schema) {
  if (!is_schema(*schema)) refuse(schema, "a value that is no schema", "give an object");
  if (schema->is_boolean()) return;
  int applicators = 0, constraints = 0;
  for (const auto& item : schema->items()) {
    const Keyword* keyword = keyword_named(item.key());
    if (keyword == nullptr) continue;
    check_keyword(schema, item.key(), item.value());
    (keyword->types != 0 ? constraints : applicators) += item.key() != "type" ? 1 : 0;
  }
  combines_constraints_ |= applicators + std::min(constraints, 1) > 1 || schema->contains("not") ||
                           schema->value("uniqueItems", false);
}

void Document::check_keyword(Node schema, const std::string& keyword, const Json& value) {
  const Form form = keyword_named(keyword)->form;
  if (form == Form::unsupported) refuse(schema, keyword);
  if (const char* expected = expectation(form, value)) {
    refuse(schema, fmt::format("{} for {}", base::printable(value.dump()), keyword),
           fmt::format("give {}", expected));
  }
  if (form == Form::count && keyword.starts_with("min") && value > kMaxCount)
    refuse(schema, fmt::format("{} above {}", keyword, kMaxCount), "lower it");
  if (keyword == "enum" && value.size() > kMaxLiterals)
    refuse(schema, fmt::format("enum with more than {} choices", kMaxLiterals), "use fewer");
  if (keyword == "$ref") visit(*resolve(value), value);
  if (form < Form::schema) return;
  const std::string pointer = pointers_[schema] + '/' + keyword;
  if (form != Form::schema_map && !value.is_array()) return visit(value, pointer);
  for (const auto& item : value.items()) visit(item.value(), pointer + '/' + item.key());
}

Node Document::resolve(const std::string& reference) const {
  try {
    if (reference.starts_with('#'))
      return &root_->at(Json::json_pointer(percent_decoded(reference.substr(1))));
  } catch (const Json::exception&) {
    // An invalid JSON pointer gets the error below.
  }
  refuse(root_, "the reference " + base::printable(reference),
         "point to a place in the same schema, as in #/$defs/name");
}

const Automaton& Document::pattern(const std::string& text, Node place) {
  if (const auto known = patterns_.find(text); known != patterns_.end()) return known->second;
  try {
    const Automaton& automaton = patterns_.emplace(text, strings_containing(text)).first->second;
    spend(20 * static_cast<std::size_t>(automaton.size()));
    return automaton;
  } catch (const Unenforceable& error) {
    refuse(place, error.what(), "change the pattern");
  }
}

void Document::spend(std::size_t work) {
  work_ += work;
  if (work_ > kMaxWork) refuse(root_, "too many combinations of its parts", "simplify it");
}

void Document::refuse(Node place, std::string_view what, std::string_view remedy) const {
  fail(ErrorKind::invalid_input, "the schema at {} has {}, which cannot be enforced; {}", pointers_.at(place),
       what, remedy);
}

}  // namespace octavo::sampling::schema
