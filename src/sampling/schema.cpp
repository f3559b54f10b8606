#include "sampling/schema.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/text_file.h"
#include "sampling/pattern.h"

namespace octavo::sampling {
namespace {

using Json = formats::OrderedJson;

constexpr int kMaxReferences = 500;  // XGrammar follows a chain of references by recursion.
constexpr int kMaxSubschemas = 5000;
constexpr int kMaxChoices = 1000;
constexpr int kMaxOptionalProperties = 256;
constexpr int kMaxCountedProperties =
    32;  // The limit on optional ones beside minProperties or maxProperties.
constexpr int kMaxPatternSize = 2000;
constexpr int kMaxCount = 1000000;

constexpr std::array kUnsupported{
    "not",          "if",          "contains",     "dependentRequired", "dependentSchemas",
    "dependencies", "$dynamicRef", "$recursiveRef"};

// If a schema has one of these keywords, XGrammar ignores its other keywords.
constexpr std::array kExclusive{"$ref", "const", "enum", "anyOf", "oneOf", "allOf"};

// The keywords that constrain values of one type, each with that type.
constexpr auto kTyped =
    std::to_array<std::pair<const char*, const char*>>({{"properties", "object"},
                                                        {"required", "object"},
                                                        {"additionalProperties", "object"},
                                                        {"unevaluatedProperties", "object"},
                                                        {"patternProperties", "object"},
                                                        {"propertyNames", "object"},
                                                        {"minProperties", "object"},
                                                        {"maxProperties", "object"},
                                                        {"items", "array"},
                                                        {"prefixItems", "array"},
                                                        {"unevaluatedItems", "array"},
                                                        {"minItems", "array"},
                                                        {"maxItems", "array"},
                                                        {"pattern", "string"},
                                                        {"minLength", "string"},
                                                        {"maxLength", "string"},
                                                        {"minimum", "number"},
                                                        {"maximum", "number"},
                                                        {"exclusiveMinimum", "number"},
                                                        {"exclusiveMaximum", "number"},
                                                        {"multipleOf", "number"}});

[[noreturn]] void refuse(const std::string& pointer, std::string_view what,
                         std::string_view remedy = "leave it out") {
  fail(ErrorKind::invalid_input, "the schema at {} has {}, which cannot be enforced; {}",
       base::printable(pointer, 200), what, remedy);
}

// `types` is one type name or a list of them. Iterating over a JSON string yields that string once.
bool allows(const Json& types, std::string_view type) {
  return std::any_of(types.begin(), types.end(), [&](const Json& name) {
    return name == type || (name == "number" && type == "integer");
  });
}

std::string_view type_of(const Json& value) {
  return value.is_number_integer() ? "integer" : value.type_name();
}

void check_pattern(const std::string& pattern, const std::string& pointer) {
  if (pattern.size() > kMaxPatternSize || unrolled_size(pattern) > kMaxPatternSize)
    refuse(pointer,
           fmt::format("a pattern of more than {} characters, with its repeats written out", kMaxPatternSize),
           "shorten it");
}

// XGrammar's compile time is quadratic in some of these sizes, and other requests would have to wait for it.
void check_sizes(const Json& schema, const std::string& pointer) {
  const auto count = [&](const char* key) { return schema.contains(key) ? std::ssize(schema[key]) : 0; };
  for (const char* keyword : {"enum", "anyOf", "oneOf"}) {
    if (count(keyword) > kMaxChoices)
      refuse(pointer, fmt::format("{} with more than {} choices", keyword, kMaxChoices), "use fewer");
  }
  const int max_optional =
      count("minProperties") + count("maxProperties") > 0 ? kMaxCountedProperties : kMaxOptionalProperties;
  if (count("properties") - count("required") > max_optional)
    refuse(pointer, fmt::format("more than {} optional properties", max_optional),
           "use fewer, or require them");
  if (count("pattern") > 0 && schema["pattern"].is_string()) check_pattern(schema["pattern"], pointer);
  if (count("patternProperties") == 0) return;
  for (const auto& item : schema["patternProperties"].items()) check_pattern(item.key(), pointer);
}

class Rewriter {
 public:
  explicit Rewriter(Json& root) : root_(root) {}

  // Rewrites the root and every definition that it refers to. Unused definitions are not checked.
  void rewrite_all() {
    for (pending_ = {"#"}; !pending_.empty();) {
      const std::string pointer = pending_.back();
      pending_.pop_back();
      if (seen_.insert(pointer).second) rewrite(resolve(pointer), pointer);
    }
  }

 private:
  Json& resolve(const std::string& reference) {
    try {
      if (reference.starts_with('#'))
        return root_.at(Json::json_pointer(percent_decoded(reference.substr(1))));
    } catch (const Json::exception&) {
      // An invalid JSON pointer gets the error below.
    }
    refuse("#", "the reference " + base::printable(reference),
           "point to a place in the same schema, as in #/$defs/name");
  }

  static std::string percent_decoded(std::string text) {
    for (std::size_t at = 0; at + 2 < text.size(); ++at) {
      const std::string digits = text.substr(at + 1, 2);
      if (text[at] == '%' && digits.find_first_not_of("0123456789abcdefABCDEF") == digits.npos)
        text.replace(at, 3, 1, static_cast<char>(std::stoi(digits, nullptr, 16)));
    }
    return text;
  }

  void rewrite(Json& schema, const std::string& pointer) {
    if (!schema.is_object()) return;  // XGrammar itself handles a boolean or invalid schema.
    if (++subschemas_ > kMaxSubschemas)
      refuse("#", fmt::format("more than {} parts", kMaxSubschemas), "use fewer");
    check_sizes(schema, pointer);
    if (const Json types = schema.value("type", Json());
        types.is_array() && std::set(types.begin(), types.end()).size() < types.size())
      refuse(pointer, "the same type twice");
    for (const char* keyword : kUnsupported) {
      if (schema.contains(keyword)) refuse(pointer, keyword);
    }
    if (schema.value("uniqueItems", Json()) == true) refuse(pointer, "uniqueItems");
    for (const char* keyword :
         {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}) {
      if (!schema.contains(keyword) || !schema[keyword].is_number() || schema[keyword] <= kMaxCount) continue;
      if (std::string_view(keyword).starts_with("min"))
        refuse(pointer, fmt::format("{} above {}", keyword, kMaxCount));
      schema[keyword] = kMaxCount;
    }
    if (schema.value("pattern", Json()).is_string())
      schema["pattern"] = in_ascii(schema["pattern"].get<std::string>());
    const auto* exclusive =
        std::ranges::find_if(kExclusive, [&](const char* key) { return schema.contains(key); });
    if (exclusive == kExclusive.end()) {
      make_type_explicit(schema, pointer);
    } else {
      check_exclusive(schema, *exclusive, pointer);
    }
    descend(schema, pointer);
  }

  // Spells out the type and the properties that the schema only implies.
  static void make_type_explicit(Json& schema, const std::string& pointer) {
    for (const auto& [keyword, type] : kTyped) {
      if (schema.contains(keyword)) schema.emplace("type", type);
    }
    // XGrammar generates only the properties under "properties", so each required one must be listed there.
    for (const Json& name : schema.value("required", Json::array())) {
      if (!name.is_string() || (schema.contains("properties") && schema["properties"].contains(name)))
        continue;
      const Json others = schema.value("additionalProperties", Json(true));
      if (others == false || schema.contains("patternProperties") ||
          !schema.value("properties", Json::object()).is_object())
        refuse(pointer, "the required " + base::printable(name.dump()), "describe it under properties");
      schema["properties"][name.get<std::string>()] = others;
    }
  }

  // Handles a schema with the exclusive keyword `exclusive`. A "type" beside it is folded into it where
  // possible, and any other constraint beside it is refused.
  void check_exclusive(Json& schema, const std::string& exclusive, const std::string& pointer) {
    const auto refuse_beside = [&](const char* keyword) {
      if (keyword != exclusive && schema.contains(keyword))
        refuse(pointer, fmt::format("{} beside {}", keyword, exclusive), "move it inside, or leave it out");
    };
    if (exclusive == "const" && schema.value("enum", Json()) == Json::array({schema["const"]}))
      schema.erase("enum");
    std::ranges::for_each(kExclusive, refuse_beside);
    for (const auto& entry : kTyped) refuse_beside(entry.first);
    if (exclusive == "$ref") {
      if (!schema[exclusive].is_string()) refuse(pointer, "a $ref that is no string");
      if (++references_ > kMaxReferences)
        refuse("#", fmt::format("more than {} references", kMaxReferences), "write some in place");
      pending_.push_back(schema[exclusive]);
    }
    if (!schema.contains("type")) return;
    const Json types = schema["type"];
    Json& given = schema[exclusive];
    if (exclusive == "enum" && given.is_array()) {
      std::erase_if(given.get_ref<Json::array_t&>(),
                    [&](const Json& value) { return !allows(types, type_of(value)); });
    } else if (exclusive == "const") {
      if (!allows(types, type_of(given))) refuse(pointer, "a const of another type");
    } else if (exclusive == "$ref") {
      if (const Json& target = resolve(given); !target.is_object() || target.value("type", Json()) != types)
        refuse_beside("type");
    } else if (given.is_array()) {
      for (Json& branch : given) {
        if (!branch.is_object()) refuse_beside("type");
        const Json inner = *branch.emplace("type", Json(types)).first;
        if (inner != types && !(inner.is_string() && allows(types, inner.get<std::string>())))
          refuse_beside("type");
      }
    }
  }

  void descend(Json& schema, const std::string& pointer) {
    for (const char* keyword :
         {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames"}) {
      if (schema.contains(keyword)) rewrite(schema[keyword], fmt::format("{}/{}", pointer, keyword));
    }
    for (const char* keyword :
         {"properties", "patternProperties", "prefixItems", "anyOf", "oneOf", "allOf"}) {
      if (!schema.contains(keyword) || !schema[keyword].is_structured()) continue;
      for (const auto& item : schema[keyword].items())
        rewrite(item.value(), fmt::format("{}/{}/{}", pointer, keyword, item.key()));
    }
  }

  Json& root_;
  std::vector<std::string> pending_;
  std::set<std::string> seen_;
  int references_ = 0, subschemas_ = 0;
};

}  // namespace

void make_enforceable(Json& schema) { Rewriter(schema).rewrite_all(); }

}  // namespace octavo::sampling
