#pragma once

#include "text/reply/parser.h"

namespace octavo::testing {

// The parts of `text`, as in "[reasoning]Hm[text]Yes[call]f{}". It is pushed as a piece of `first` bytes, and
// then in pieces of `step`.
inline std::string outline(const reply::Syntax& syntax, std::string_view text, std::size_t first,
                           std::size_t step) {
  reply::Parser parser(syntax);
  std::string result;
  std::string last;
  const auto add = [&](const std::vector<reply::Part>& parts) {
    for (const reply::Part& part : parts) {
      const std::string label = std::array{"[reasoning]", "[text]", "[call]"}[static_cast<int>(part.kind)];
      if (label != last || label == "[call]") result += label;
      result += part.text + part.call.name + part.call.arguments;
      last = label;
    }
  };
  add(parser.push(text.substr(0, first)));
  for (std::size_t at = first; at < text.size(); at += step) add(parser.push(text.substr(at, step)));
  add(parser.finish());
  return result;
}

}  // namespace octavo::testing
