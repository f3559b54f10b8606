#pragma once

#include <utility>

#include "formats/json.h"
#include "text/reply/phrase.h"

// The parts of an XGrammar structural tag.
namespace octavo::reply::tags {

using Json = formats::OrderedJson;

inline Json literal(std::string_view text) { return {{"type", "const_string"}, {"value", text}}; }
inline Json regex(std::string_view pattern) { return {{"type", "regex"}, {"pattern", pattern}}; }
inline Json either(Json::array_t parts) { return {{"type", "or"}, {"elements", std::move(parts)}}; }
inline Json optional(Json part) { return {{"type", "optional"}, {"content", std::move(part)}}; }

inline Json up_to(int count, Json part) {
  return {{"type", "repeat"}, {"min", 0}, {"max", count}, {"content", std::move(part)}};
}

inline Json sequence(Json::array_t parts) {
  if (parts.empty()) return literal("");
  return {{"type", "sequence"}, {"elements", std::move(parts)}};
}

inline Json matching_schema(const Json& schema, const char* style = "json") {
  return {{"type", "json_schema"}, {"json_schema", schema}, {"style", style}};
}

inline Json text_without(const std::string& marker) {
  return {{"type", "any_text"}, {"excludes", marker.empty() ? Json::array() : Json::array({marker})}};
}

// The phrase as its template writes it, with `name` as the tool's name.
inline Json written(const Phrase& phrase, std::string_view name = {}) {
  Json::array_t parts;
  std::string text;
  for (const Term& term : phrase.terms) {
    text += term.padding;
    const bool is_id = term.kind == Term::Kind::variable && term.text.starts_with(kProbedId);
    const bool is_index = term.kind == Term::Kind::variable && term.text.front() <= '9';
    if (!is_id && !is_index) {
      text += term.kind == Term::Kind::tool_name ? name : std::string_view(term.text);
      continue;
    }
    parts.push_back(literal(std::exchange(text, {})));
    parts.push_back(regex(is_id ? "[a-zA-Z0-9_-]{1,40}" : "[0-9]{1,3}"));
  }
  parts.push_back(literal(text + phrase.end_padding));
  return parts.size() == 1 ? std::move(parts.front()) : sequence(std::move(parts));
}

}  // namespace octavo::reply::tags
