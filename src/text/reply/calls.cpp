#include "text/reply/calls.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/unicode.h"
#include "octavo/error.h"

namespace octavo::reply {
namespace {

using Json = formats::OrderedJson;
using Verdict = CallReading::Verdict;

constexpr int kMaxSchemaDepth = 4;

// Reads through a text, and remembers whether a read failed only because the text ended too soon.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  std::size_t position() const { return at_; }
  bool ran_out() const { return ran_out_; }

  bool take(std::string_view word) {
    const std::string_view rest = after_blanks();
    if (word.starts_with(rest) && rest.size() < word.size()) ran_out_ = true;
    if (!rest.starts_with(word)) return false;
    at_ = text_.size() - rest.size() + word.size();
    return true;
  }

  std::optional<std::string_view> take_until(std::string_view end) {
    const std::size_t found = text_.find(end, at_);
    if (found == text_.npos) return run_out();
    const std::string_view part = text_.substr(at_, found - at_);
    at_ = found + end.size();
    return part;
  }

  std::optional<std::string_view> take_object() {
    if (!take("{")) return std::nullopt;
    const std::size_t begin = at_ - 1;
    bool in_string = false;
    for (int depth = 1; at_ < text_.size();) {
      const char byte = text_[at_++];
      if (in_string && byte == '\\') at_ = std::min(at_ + 1, text_.size());
      if (byte == '"') in_string = !in_string;
      if (!in_string && byte == '{') ++depth;
      if (!in_string && byte == '}' && --depth == 0) return text_.substr(begin, at_ - begin);
    }
    return run_out();
  }

 private:
  std::string_view after_blanks() const {
    return text_.substr(std::min(text_.find_first_not_of(kBlank, at_), text_.size()));
  }

  std::nullopt_t run_out() {
    ran_out_ = true;
    return std::nullopt;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  bool ran_out_ = false;
};

std::optional<Json> try_json(std::string_view text) {
  try {
    return formats::parse_ordered_json(text, "a call");
  } catch (const Error&) {
    return std::nullopt;
  }
}

const Tool* find_tool(const Syntax& syntax, std::string_view name) {
  const auto found = std::ranges::find(syntax.tools, name, &Tool::name);
  return found == syntax.tools.end() ? nullptr : &*found;
}

std::optional<ToolCall> read_json_call(Cursor& cursor) {
  const auto text = cursor.take_object();
  const auto json = text ? try_json(*text) : std::nullopt;
  if (!json || !json->value("name", Json()).is_string()) return std::nullopt;
  Json arguments = json->value("arguments", json->value("parameters", Json::object()));
  if (arguments.is_string()) arguments = try_json(arguments.get<std::string>()).value_or(Json());
  if (!arguments.is_object()) return std::nullopt;
  return ToolCall{"", json->at("name"), arguments.dump()};
}

// Returns the branch of `schema` that allows values of `type`, or null. `root` resolves $ref, and `depth`
// stops a cycle of references.
const Json* branch_for(const Json& schema, const Json& root, std::string_view type, int depth = 0) {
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
      if (const Json* found = branch_for(branch, root, type, depth + 1)) return found;
    }
    return nullptr;
  }
  if (schema.contains("type"))
    return if_any("type",
                  [&](const Json& name) { return name == type || (name == "integer" && type == "number"); });
  try {
    const Json::json_pointer pointer(schema.at("$ref").get<std::string>().erase(0, 1));
    return branch_for(root.at(pointer), root, type, depth + 1);
  } catch (const Json::exception&) {
    return &schema;  // The schema does not restrict the type.
  }
}

// Strips the padding around a parameter's value. Qwen's XML format puts one line break on each side, but its
// grammar allows any white space there. So if the schema constrains the string, the constraints decide how
// much is padding.
std::string_view unpadded(std::string_view text, const Json& schema) {
  const auto bound = [&](const char* key, double otherwise) {
    return schema.contains(key) && schema[key].is_number() ? schema[key].get<double>() : otherwise;
  };
  const bool allows_no_padding = std::ranges::any_of(std::array{"enum", "const", "pattern", "format"},
                                                     [&](const char* key) { return schema.contains(key); });
  auto length = static_cast<double>(base::count_characters(text));
  const auto drops = [&](char byte, bool is_outermost) {
    return kBlank.find(byte) != kBlank.npos &&
           (allows_no_padding || length > bound("maxLength", length) ||
            (is_outermost && byte == '\n' && length > bound("minLength", 0)));
  };
  for (bool first = true; !text.empty() && drops(text.back(), first); first = false, --length)
    text.remove_suffix(1);
  for (bool first = true; !text.empty() && drops(text.front(), first); first = false, --length)
    text.remove_prefix(1);
  return text;
}

// Qwen's XML format writes strings without quotes, so only the schema can tell "12" from 12.
Json xml_value(std::string_view text, const Tool* tool, const std::string& key) {
  const Json none;
  const Json& root = tool != nullptr ? tool->parameters : none;
  const Json& schema =
      root.contains("properties") && root["properties"].contains(key) ? root["properties"][key] : none;
  // The template prints earlier calls with Python's True, False and None, so the model may write those too.
  const std::string_view word = unpadded(text, none);
  const auto value = try_json(word == "True"    ? "true"
                              : word == "False" ? "false"
                              : word == "None"  ? "null"
                                                : word);
  if (value && !value->is_string() && branch_for(schema, root, value->type_name()) != nullptr) return *value;
  const Json* as_string = branch_for(schema, root, "string");
  return unpadded(text, as_string != nullptr ? *as_string : none);
}

std::optional<ToolCall> read_xml_call(Cursor& cursor, const Syntax& syntax) {
  const auto name = cursor.take("<function=") ? cursor.take_until(">") : std::nullopt;
  if (!name) return std::nullopt;
  Json arguments = Json::object();
  while (cursor.take("<parameter=")) {
    const auto key = cursor.take_until(">");
    const auto text = key ? cursor.take_until("</parameter>") : std::nullopt;
    if (!text) return std::nullopt;
    arguments[std::string(*key)] = xml_value(*text, find_tool(syntax, *name), std::string(*key));
  }
  if (!cursor.take("</function>")) return std::nullopt;
  return ToolCall{"", std::string(*name), arguments.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace

CallReading read_call(std::string_view text, bool is_final, const Syntax& syntax) {
  Cursor cursor(text);
  const bool is_llama = syntax.format == CallFormat::llama3;
  cursor.take(is_llama ? "<|python_tag|>" : "<tool_call>");
  auto call = syntax.format == CallFormat::qwen_xml ? read_xml_call(cursor, syntax) : read_json_call(cursor);
  // Only a known tool name distinguishes Llama 3's tool call from an answer that is JSON.
  if (call && is_llama && find_tool(syntax, call->name) == nullptr) call.reset();
  if (call) cursor.take(is_llama ? ";" : "</tool_call>");
  if (cursor.ran_out() && !is_final) return {};
  if (!call) return {Verdict::not_a_call};
  return {Verdict::call, *call, cursor.position()};
}

}  // namespace octavo::reply
