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

constexpr int kMaxReferences = 500;  // XGrammar follows a chain of them by recursion
constexpr int kMaxParts = 5000;
constexpr int kMaxChoices = 1000;
constexpr int kMaxOptional = 256;
constexpr int kMaxPattern = 2000;
constexpr int kMaxCount = 1000000;

constexpr std::array kUnsupported{
    "not",          "if",          "contains",     "dependentRequired", "dependentSchemas",
    "dependencies", "$dynamicRef", "$recursiveRef"};

// Beside one of these, XGrammar reads nothing else.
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

[[noreturn]] void refuse(const std::string& place, std::string_view what,
                         std::string_view remedy = "leave it out") {
  fail(ErrorKind::invalid_input, "the schema at {} has {}, which cannot be enforced; {}",
       base::printable(place, 200), what, remedy);
}

// `types` is one name or a list. Iterating over a lone string visits that string.
bool allows(const Json& types, std::string_view type) {
  return std::any_of(types.begin(), types.end(), [&](const Json& name) {
    return name == type || (name == "number" && type == "integer");
  });
}

std::string_view type_of(const Json& value) {
  return value.is_number_integer() ? "integer" : value.type_name();
}

void check_pattern(const std::string& pattern, const std::string& place) {
  if (pattern.size() > kMaxPattern || unrolled_size(pattern) > kMaxPattern)
    refuse(place,
           fmt::format("a pattern of more than {} characters, with its repeats written out", kMaxPattern),
           "shorten it");
}

// XGrammar's time grows with the square of some sizes, and every other request would wait for it.
void check_sizes(const Json& schema, const std::string& place) {
  const auto count = [&](const char* key) { return schema.contains(key) ? std::ssize(schema[key]) : 0; };
  for (const char* keyword : {"enum", "anyOf", "oneOf"}) {
    if (count(keyword) > kMaxChoices)
      refuse(place, fmt::format("{} with more than {} choices", keyword, kMaxChoices), "use fewer");
  }
  const int most = count("minProperties") + count("maxProperties") > 0 ? kMaxOptional / 8 : kMaxOptional;
  if (count("properties") - count("required") > most)
    refuse(place, fmt::format("more than {} optional properties", most), "use fewer, or require them");
  if (count("pattern") > 0 && schema["pattern"].is_string()) check_pattern(schema["pattern"], place);
  if (count("patternProperties") == 0) return;
  for (const auto& item : schema["patternProperties"].items()) check_pattern(item.key(), place);
}

class Rewriter {
 public:
  explicit Rewriter(Json& root) : root_(root) {}

  // A definition counts only if something refers to it.
  void rewrite_all() {
    for (pending_ = {"#"}; !pending_.empty();) {
      const std::string place = pending_.back();
      pending_.pop_back();
      if (seen_.insert(place).second) rewrite(resolve(place), place);
    }
  }

 private:
  Json& resolve(const std::string& reference) {
    try {
      if (reference.starts_with('#'))
        return root_.at(Json::json_pointer(percent_decoded(reference.substr(1))));
    } catch (const Json::exception&) {
      // It is refused below.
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

  void rewrite(Json& schema, const std::string& place) {
    if (!schema.is_object()) return;  // XGrammar judges it
    if (++parts_ > kMaxParts) refuse("#", fmt::format("more than {} parts", kMaxParts), "use fewer");
    check_sizes(schema, place);
    if (const Json types = schema.value("type", Json());
        types.is_array() && std::set(types.begin(), types.end()).size() < types.size())
      refuse(place, "the same type twice");
    for (const char* keyword : kUnsupported) {
      if (schema.contains(keyword)) refuse(place, keyword);
    }
    if (schema.value("uniqueItems", Json()) == true) refuse(place, "uniqueItems");
    for (const char* keyword :
         {"minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"}) {
      if (!schema.contains(keyword) || !schema[keyword].is_number() || schema[keyword] <= kMaxCount) continue;
      if (keyword[1] == 'i') refuse(place, fmt::format("{} above {}", keyword, kMaxCount));
      schema[keyword] = kMaxCount;
    }
    if (schema.value("pattern", Json()).is_string())
      schema["pattern"] = in_ascii(schema["pattern"].get<std::string>());
    const auto* exclusive =
        std::ranges::find_if(kExclusive, [&](const char* key) { return schema.contains(key); });
    exclusive == kExclusive.end() ? settle_type(schema, place) : settle_exclusive(schema, *exclusive, place);
    descend(schema, place);
  }

  static void settle_type(Json& schema, const std::string& place) {
    for (const auto& [keyword, type] : kTyped) {
      if (schema.contains(keyword)) schema.emplace("type", type);
    }
    // XGrammar writes only the properties that are described.
    for (const Json& name : schema.value("required", Json::array())) {
      if (!name.is_string() || (schema.contains("properties") && schema["properties"].contains(name)))
        continue;
      const Json others = schema.value("additionalProperties", Json(true));
      if (others == false || schema.contains("patternProperties") ||
          !schema.value("properties", Json::object()).is_object())
        refuse(place, "the required " + base::printable(name.dump()), "describe it under properties");
      schema["properties"][name.get<std::string>()] = others;
    }
  }

  void settle_exclusive(Json& schema, const std::string& own, const std::string& place) {
    const auto refuse_beside = [&](const char* keyword) {
      if (keyword != own && schema.contains(keyword))
        refuse(place, fmt::format("{} beside {}", keyword, own), "move it inside, or leave it out");
    };
    if (own == "const" && schema.value("enum", Json()) == Json::array({schema["const"]}))
      schema.erase("enum");
    std::ranges::for_each(kExclusive, refuse_beside);
    for (const auto& entry : kTyped) refuse_beside(entry.first);
    if (own == "$ref") {
      if (!schema[own].is_string()) refuse(place, "a $ref that is no string");
      if (++references_ > kMaxReferences)
        refuse("#", fmt::format("more than {} references", kMaxReferences), "write some in place");
      pending_.push_back(schema[own]);
    }
    if (!schema.contains("type")) return;
    const Json types = schema["type"];
    Json& given = schema[own];
    if (own == "enum" && given.is_array()) {
      std::erase_if(given.get_ref<Json::array_t&>(),
                    [&](const Json& value) { return !allows(types, type_of(value)); });
    } else if (own == "const") {
      if (!allows(types, type_of(given))) refuse(place, "a const of another type");
    } else if (own == "$ref") {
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

  void descend(Json& schema, const std::string& place) {
    for (const char* keyword :
         {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames"}) {
      if (schema.contains(keyword)) rewrite(schema[keyword], fmt::format("{}/{}", place, keyword));
    }
    for (const char* keyword :
         {"properties", "patternProperties", "prefixItems", "anyOf", "oneOf", "allOf"}) {
      if (!schema.contains(keyword) || !schema[keyword].is_structured()) continue;
      for (const auto& item : schema[keyword].items())
        rewrite(item.value(), fmt::format("{}/{}/{}", place, keyword, item.key()));
    }
  }

  Json& root_;
  std::vector<std::string> pending_;
  std::set<std::string> seen_;
  int references_ = 0, parts_ = 0;
};

}  // namespace

void make_enforceable(Json& schema) { Rewriter(schema).rewrite_all(); }

}  // namespace octavo::sampling
