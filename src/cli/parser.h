#pragma once

#include <fmt/core.h>

#include <charconv>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/fail.h"
#include "base/text_file.h"

// Parses a command line that is described as data. Only parser.cpp sees CLI11.
namespace octavo::cli {

struct Flag {
  using Take = std::function<void(const std::string& value)>;

  std::string names;        // "-f,--file", or a name in capitals for a positional argument.
  std::string placeholder;  // Stands for the value in --help.
  std::string help;
  // A function that gets each value, a switch, or a list that gets all the positional arguments.
  std::variant<Take, bool*, std::vector<std::string>*> target;
  bool repeatable = false;
  bool required = false;
  std::vector<std::string> excludes;  // Earlier flags of the same command.
  std::string variable;               // An environment variable that is used if the flag is left out.
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<FlagGroup> groups;
  std::function<void()> on_chosen;
  std::map<std::string, std::string> synonyms;  // Other names for flags. One that maps to nothing is dropped.
};

// Passes the flags' values to their targets, and calls the command's `on_chosen`. Returns false after
// printing the help or the version instead. Wrong usage is an invalid_argument.
bool parse_command_line(std::span<const CommandSyntax> commands, int argc, const char* const* argv);

// The functions below make flags that write to `target`, which must outlive the parsing. --help shows its
// present value as the default.

Flag text_flag(std::string names, std::string placeholder, std::string help, std::string& target);
Flag text_flag(std::string names, std::string placeholder, std::string help,
               std::optional<std::string>& target);
Flag list_flag(std::string names, std::string placeholder, std::string help,
               std::vector<std::string>& target);

template <class Number>
struct Bounds {
  std::optional<Number> least, most;
};

// CLI11's own conversion would read 010 as octal, and wrap a negative seed around.
template <class Number>
Number parse_number(const std::string& names, const std::string& text, const Bounds<Number>& bounds) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = error == std::errc() && end == text.data() + text.size();
  if (!is_number || (bounds.least && !(number >= *bounds.least)) || (bounds.most && number > *bounds.most)) {
    fail(ErrorKind::invalid_argument, "{} is '{}', but must be a {}number{}{}",
         names.substr(names.rfind(',') + 1), base::printable(text),
         std::is_integral_v<Number> ? "whole " : "",
         bounds.least ? fmt::format(" from {}", *bounds.least) : "",
         bounds.most ? fmt::format(" to {}", *bounds.most) : "");
  }
  return number;
}

template <class Number>
requires std::is_arithmetic_v<Number> Flag number_flag(const std::string& names, const std::string& help,
                                                       Number& target, Bounds<Number> bounds) {
  return {names, "N", fmt::format("{} [{}]", help, target),
          [=, &target](const std::string& text) { target = parse_number(names, text, bounds); }};
}

template <class Number>
Flag number_flag(const std::string& names, const std::string& help, std::optional<Number>& target,
                 Bounds<Number> bounds) {
  return {names, "N", help,
          [=, &target](const std::string& text) { target = parse_number(names, text, bounds); }};
}

}  // namespace octavo::cli
