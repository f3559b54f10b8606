#include "text/reply/structure.h"

#include <algorithm>

namespace octavo::reply {
namespace {

using Json = formats::OrderedJson;

Json literal(std::string_view text) { return {{"type", "const_string"}, {"value", text}}; }
Json sequence(Json::array_t parts) { return {{"type", "sequence"}, {"elements", std::move(parts)}}; }
Json either(Json::array_t parts) { return {{"type", "or"}, {"elements", std::move(parts)}}; }
Json fitting(const Json& schema, const char* style = "json") {
  return {{"type", "json_schema"}, {"json_schema", schema}, {"style", style}};
}
Json tag(const std::string& begin, Json content, const char* end) {
  return {{"type", "tag"}, {"begin", begin}, {"content", std::move(content)}, {"end", end}};
}

// What every call of the format begins with.
std::string trigger(CallFormat format) {
  return format == CallFormat::llama3 ? R"({"name": )" : "<tool_call>";
}

Json call_of(const Tool& tool, CallFormat format, bool is_held) {
  const Json schema = is_held ? tool.parameters : Json{{"type", "object"}, {"additionalProperties", true}};
  const std::string name = Json(tool.name).dump();
  switch (format) {
    case CallFormat::qwen_xml:
      return tag("<tool_call>\n<function=" + tool.name + ">\n", fitting(schema, "qwen_xml"),
                 "\n</function>\n</tool_call>");
    case CallFormat::llama3:
      return tag(trigger(format) + name + R"(, "parameters": )", fitting(schema), "}");
    default:
      return tag("<tool_call>\n{\"name\": " + name + R"(, "arguments": )", fitting(schema),
                 "}\n</tool_call>");
  }
}

Json answer(const Syntax& syntax, const Demands& demands) {
  if (syntax.tools.empty()) return fitting(*demands.schema);
  Json::array_t calls;
  for (const Tool& tool : syntax.tools)
    calls.push_back(call_of(tool, syntax.format, tool.strict || demands.must_call));
  if (!demands.must_call && !demands.schema) {
    return {{"type", "triggered_tags"},
            {"triggers", Json::array({trigger(syntax.format)})},
            {"tags", calls},
            {"stop_after_first", demands.one_call}};
  }
  const Json only_calls{{"type", "tags_with_separator"},
                        {"tags", calls},
                        {"separator", "\n"},
                        {"at_least_one", true},
                        {"stop_after_first", demands.one_call}};
  return demands.must_call ? only_calls : either({only_calls, fitting(*demands.schema)});
}

Json thought(const char* begin) {
  return sequence({tag(begin, {{"type", "any_text"}}, "</think>"), literal("\n\n")});
}

}  // namespace

std::string structural_tag(const Syntax& syntax, const Demands& demands) {
  if (!demands.must_call && !demands.schema && !demands.holds_names &&
      std::ranges::none_of(syntax.tools, &Tool::strict))
    return "";
  Json format = answer(syntax, demands);
  if (syntax.thinking == Thinking::begun) format = sequence({thought(""), format});
  if (syntax.thinking == Thinking::may_begin)
    format = sequence({Json{{"type", "optional"}, {"content", thought("<think>")}}, format});
  return Json{{"type", "structural_tag"}, {"format", format}}.dump();
}

}  // namespace octavo::reply
