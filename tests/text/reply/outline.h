#pragma once

#include "text/reply/parser.h"
#include "text/reply/traits.h"

namespace octavo::testing {

// The default markers of thinking, with calls in a named format.
inline reply::AnswerFormat format_named(reply::NamedFormat named) {
  return reply::probe_template([](const Chat&) { return std::string(); }, named).format;
}

// Parses `text`, and returns its parts in the form "[reasoning]Hm[text]Yes[call]f{}". The parser gets the
// first `first` bytes as one piece, and the rest in pieces of `piece_bytes`.
inline std::string outline(const reply::Syntax& syntax, std::string_view text, std::size_t first,
                           std::size_t piece_bytes) {
  reply::Parser parser(syntax);
  std::string result;
  std::string last;
  const auto add = [&](const std::vector<reply::Part>& parts) {
    for (const reply::Part& part : parts) {
      const std::string label =
          std::array{"[reasoning]", "[text]", "[call]", ""}[static_cast<int>(part.kind)];
      if (label != last || label == "[call]") result += label;
      result += part.text + part.call.name + part.call.arguments;
      last = label;
    }
  };
  add(parser.push(text.substr(0, first)));
  for (std::size_t at = first; at < text.size(); at += piece_bytes)
    add(parser.push(text.substr(at, piece_bytes)));
  add(parser.finish());
  return result;
}

}  // namespace octavo::testing
