#include "text/reply/structure.h"

#include <algorithm>

namespace octavo::reply {
namespace {

using Json = formats::OrderedJson;

Json literal(std::string_view text) { return {{"type", "const_string"}, {"value", text}}; }
Json sequence(Json::array_t parts) { return {{"type", "sequence"}, {"elements", std::move(parts)}}; }
Json either(Json::array_t parts) { return {{"type", "or"}, {"elements", std::move(parts)}}; }
Json matching_schema(const Json& schema, const char* style = "json") {
  return {{"type", "json_schema"}, {"json_schema", schema}, {"style", style}};
}
Json tag(const std::string& begin, Json content, const char* end) {
  return {{"type", "tag"}, {"begin", begin}, {"content", std::move(content)}, {"end", end}};
}

// The text that every tool call in this format begins with.
std::string trigger(CallFormat format) {
  return format == CallFormat::llama3 ? R"({"name": )" : "<tool_call>";
}

Json call_format(const Tool& tool, CallFormat format, bool enforces_schema) {
  const Json schema =
      enforces_schema ? tool.parameters : Json{{"type", "object"}, {"additionalProperties", true}};
  const std::string name = Json(tool.name).dump();
  switch (format) {
    case CallFormat::qwen_xml:
      return tag("<tool_call>\n<function=" + tool.name + ">\n", matching_schema(schema, "qwen_xml"),
                 "\n</function>\n</tool_call>");
    case CallFormat::llama3:
      return tag(trigger(format) + name + R"(, "parameters": )", matching_schema(schema), "}");
    default:
      return tag("<tool_call>\n{\"name\": " + name + R"(, "arguments": )", matching_schema(schema),
                 "}\n</tool_call>");
  }
}

Json answer_format(const Syntax& syntax, const Constraints& constraints) {
  if (syntax.tools.empty()) return matching_schema(*constraints.schema);
  Json::array_t calls;
  for (const Tool& tool : syntax.tools)
    calls.push_back(call_format(tool, syntax.format, tool.strict || constraints.must_call));
  if (!constraints.must_call && !constraints.schema) {
    return {{"type", "triggered_tags"},
            {"triggers", Json::array({trigger(syntax.format)})},
            {"tags", calls},
            {"stop_after_first", constraints.one_call}};
  }
  const Json only_calls{{"type", "tags_with_separator"},
                        {"tags", calls},
                        {"separator", "\n"},
                        {"at_least_one", true},
                        {"stop_after_first", constraints.one_call}};
  return constraints.must_call ? only_calls : either({only_calls, matching_schema(*constraints.schema)});
}

Json thinking_block(const char* begin) {
  return sequence({tag(begin, {{"type", "any_text"}}, "</think>"), literal("\n\n")});
}

}  // namespace

std::string structural_tag(const Syntax& syntax, const Constraints& constraints) {
  if (!constraints.must_call && !constraints.schema && !constraints.restricts_tool_names &&
      std::ranges::none_of(syntax.tools, &Tool::strict))
    return "";
  Json format = answer_format(syntax, constraints);
  if (syntax.thinking == Thinking::begun) format = sequence({thinking_block(""), format});
  if (syntax.thinking == Thinking::may_begin)
    format = sequence({Json{{"type", "optional"}, {"content", thinking_block("<think>")}}, format});
  return Json{{"type", "structural_tag"}, {"format", format}}.dump();
}

}  // namespace octavo::reply
