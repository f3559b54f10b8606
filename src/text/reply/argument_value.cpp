#include "text/reply/argument_value.h"

#include <array>

#include "base/blanks.h"

namespace octavo::reply {
namespace {

using Json = formats::OrderedJson;

constexpr int kMaxSchemaDepth = 4;

// Returns the branch of `schema` that allows values of `type`, or null. `root` resolves $ref, and `depth`
// stops a cycle of references.
const Json* find_branch(const Json& schema, const Json& root, std::string_view type, int depth = 0) {
  if (!schema.is_object() || depth > kMaxSchemaDepth) return &schema;
  const auto if_any = [&](const char* key, const auto& test) {
    return std::any_of(schema[key].begin(), schema[key].end(), test) ? &schema : nullptr;
  };
  if (schema.contains("const")) return schema["const"].type_name() == type ? &schema : nullptr;
  if (schema.contains("enum"))
    return if_any("enum", [&](const Json& value) { return value.type_name() == type; });
  for (const char* key : {"anyOf", "oneOf", "allOf"}) {
    if (!schema.contains(key)) continue;
    for (const Json& branch : schema[key]) {
      if (const Json* found = find_branch(branch, root, type, depth + 1)) return found;
    }
    return nullptr;
  }
  if (schema.contains("type"))
    return if_any("type",
                  [&](const Json& name) { return name == type || (name == "integer" && type == "number"); });
  try {
    const Json::json_pointer pointer(schema.at("$ref").get<std::string>().erase(0, 1));
    return find_branch(root.at(pointer), root, type, depth + 1);
  } catch (const Json::exception&) {
    return &schema;  // The schema does not restrict the type.
  }
}

// Strips the padding around a parameter's value: one line break on each side. A model may write other white
// space around a word from a list, which is stripped too.
std::string unpadded(std::string_view text, const Json& schema) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  const auto is_text = [&](const Json& choice) { return choice == text; };
  const Json choices = schema.contains("const")  ? Json::array({schema["const"]})
                       : schema.contains("enum") ? schema["enum"]
                                                 : Json();
  return choices.empty() || std::any_of(choices.begin(), choices.end(), is_text) ? std::string(text)
                                                                                 : base::trimmed(text);
}

bool constrains_strings(const Json& schema) {
  return std::ranges::any_of(std::array{"enum", "const", "pattern", "format", "minLength", "maxLength"},
                             [&](const char* key) { return schema.contains(key); });
}

std::string_view type_of_json(std::string_view json) {
  switch (json.front()) {
    case '"':
      return "string";
    case '{':
      return "object";
    case '[':
      return "array";
    case 'n':
      return "null";
    default:
      return json == "true" || json == "false" ? "boolean" : "number";
  }
}

}  // namespace

ArgumentSchema::ArgumentSchema(const Tool* tool, const std::string& key) {
  if (tool == nullptr || !tool->parameters.contains("properties")) return;
  root_ = &tool->parameters;
  if ((*root_)["properties"].contains(key)) schema_ = &(*root_)["properties"][key];
}

const Json* ArgumentSchema::branch_for(std::string_view type) const {
  return find_branch(*schema_, *root_, type);
}

bool ArgumentSchema::is_free_text() const {
  if (schema_ == nullptr || branch_for("string") == nullptr || constrains_strings(*branch_for("string")))
    return false;
  return std::ranges::none_of(std::array{"null", "boolean", "number", "array", "object"},
                              [&](const char* type) { return branch_for(type) != nullptr; });
}

std::string ArgumentSchema::to_json(std::string_view text, bool is_padded) const {
  const Json* as_string = schema_ != nullptr ? branch_for("string") : nullptr;
  Cursor cursor(text, /*is_final=*/true);
  std::string json;
  if (!cursor.sees("(") && read_literal(cursor, {}, json) &&
      base::skip_blanks(cursor.rest()) == cursor.rest().size()) {
    const std::string_view type = type_of_json(json);
    // A grammar can constrain a string only inside quotes, except in Qwen's format.
    const bool is_meant = type == "string"
                              ? !is_padded && as_string != nullptr && constrains_strings(*as_string)
                              : schema_ == nullptr || branch_for(type) != nullptr;
    if (is_meant) return json;
  }
  return '"' +
         escaped(is_padded ? unpadded(text, as_string != nullptr ? *as_string : Json::object())
                           : std::string(text)) +
         '"';
}

}  // namespace octavo::reply
