#include "text/reply/argument_structure.h"

#include "base/fail.h"
#include "base/text_file.h"
#include "text/reply/argument_value.h"
#include "text/reply/tag_parts.h"

namespace octavo::reply {
namespace {

using tags::Json;

// A schema can be written in this format, which constrains its strings although they have no quotes.
bool is_qwen_xml(const ArgumentPhrases& phrases) {
  return phrases.before_key.text() == "\n<parameter=" && phrases.before_string.text() == ">\n";
}

// Builds the arguments one by one, in the order of their schema.
class ArgumentList {
 public:
  ArgumentList(const Tool& tool, const CallFormat& format)
      : tool_(tool), format_(format), phrases_(format.arguments.value()) {}

  Json build() const {
    const Json properties = tool_.parameters.value("properties", Json::object());
    const Json required = tool_.parameters.value("required", Json::array());
    check(properties, required);
    const bool is_tagged = format_.kind == CallFormat::Kind::tagged;
    Json::array_t parts;
    bool follows_required = false;
    for (const auto& item : properties.items()) {
      const bool is_required = std::find(required.begin(), required.end(), item.key()) != required.end();
      Json::array_t own{argument(item.key(), item.value())};
      // In a literal, the parser takes a comma after the last argument too.
      if (!is_tagged && follows_required) own.insert(own.begin(), tags::written(phrases_.after_value));
      if (is_tagged || (!follows_required && !is_required))
        own.push_back(tags::written(phrases_.after_value));
      parts.push_back(is_required ? tags::sequence(own) : tags::optional(tags::sequence(own)));
      follows_required |= is_required;
    }
    return tags::sequence(std::move(parts));
  }

 private:
  void check(const Json& properties, const Json& required) const {
    const auto refuse = [&](std::string_view what) {
      fail(ErrorKind::invalid_input,
           "the parameters of the tool {} have {}, which cannot be enforced in this model's format of calls; "
           "list "
           "each argument under properties",
           base::printable(tool_.name), what);
    };
    for (const char* keyword :
         {"$ref", "anyOf", "oneOf", "allOf", "not", "if", "enum", "const", "minProperties", "maxProperties",
          "patternProperties", "dependentRequired", "dependentSchemas"}) {
      if (tool_.parameters.contains(keyword)) refuse(keyword);
    }
    if (!properties.is_object()) refuse("properties that are no object");
    for (const Json& name : required) {
      if (!name.is_string() || !properties.contains(name.get<std::string>()))
        refuse("an undescribed required argument");
    }
  }

  Json argument(const std::string& key, const Json& schema) const {
    const Json before_key = tags::written(phrases_.before_key), name = tags::literal(key);
    const std::optional<Json> text = unquoted_string(key, schema);
    if (!text)
      return tags::sequence({before_key, name, tags::written(phrases_.before_other), json_value(schema)});
    if (format_.kind == CallFormat::Kind::tagged)
      return tags::sequence({before_key, name, tags::written(phrases_.before_string), *text});
    const Json quote = tags::literal(format_.style.quote);
    return tags::sequence({name, tags::written(phrases_.before_other), quote, *text, quote});
  }

  // A string that is written without JSON's quotes, if the format and the schema allow that.
  std::optional<Json> unquoted_string(const std::string& key, const Json& schema) const {
    const bool is_tagged = format_.kind == CallFormat::Kind::tagged;
    if (!is_tagged && format_.style.quote.empty()) return std::nullopt;
    if (ArgumentSchema(&tool_, key).is_free_text())
      return tags::text_without(is_tagged ? phrases_.after_value.first(3).text().substr(
                                                phrases_.after_value.terms.front().padding.size())
                                          : format_.style.quote);
    if (!schema.contains("enum") || schema["enum"].empty()) return std::nullopt;
    Json::array_t choices;
    for (const Json& choice : schema["enum"]) {
      if (!choice.is_string()) return std::nullopt;
      choices.push_back(tags::literal(choice.get<std::string>()));
    }
    return std::make_optional(tags::either(std::move(choices)));
  }

  Json json_value(Json schema) const {
    for (const char* definitions : {"$defs", "definitions"}) {
      if (schema.is_object() && tool_.parameters.contains(definitions))
        schema[definitions] = tool_.parameters[definitions];
    }
    return tags::matching_schema(schema);
  }

  const Tool& tool_;
  const CallFormat& format_;
  const ArgumentPhrases& phrases_;
};

}  // namespace

Json argument_structure(const Tool& tool, const CallFormat& format, bool enforces_schema) {
  const Json schema =
      enforces_schema ? tool.parameters : Json{{"type", "object"}, {"additionalProperties", true}};
  if (!format.arguments) return tags::matching_schema(schema);
  if (is_qwen_xml(*format.arguments)) return tags::matching_schema(schema, "qwen_xml");
  Json list =
      enforces_schema ? ArgumentList(tool, format).build() : tags::text_without(format.style.end_marker);
  if (format.kind == CallFormat::Kind::tagged) return list;
  return tags::sequence({tags::literal(format.has_parentheses ? "(" : "{"), std::move(list),
                         tags::literal(format.has_parentheses ? ")" : "}")});
}

}  // namespace octavo::reply
