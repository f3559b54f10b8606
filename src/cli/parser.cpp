#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <utility>

#include "base/nearest.h"

namespace octavo::cli {
namespace {

CLI::Option* add_target(CLI::App& command, const Flag& flag) {
  if (bool* const* is_on = std::get_if<bool*>(&flag.target))
    return command.add_flag(flag.names, **is_on, flag.help);
  if (const auto* list = std::get_if<std::vector<std::string>*>(&flag.target))
    return command.add_option(flag.names, **list, flag.help);
  const auto take_each = [&take = std::get<Flag::Take>(flag.target)](const CLI::results_t& values) {
    for (const std::string& value : values) take(value);
    return true;
  };
  return command.add_option(flag.names, take_each, flag.help)->type_name(flag.placeholder);
}

void add_command(CLI::App& app, const CommandSyntax& syntax) {
  CLI::App& command = *app.add_subcommand(syntax.name, syntax.help)->callback(syntax.on_chosen);
  for (const FlagGroup& group : syntax.groups) {
    for (const Flag& flag : group.flags) {
      CLI::Option* option = add_target(command, flag)->group(group.title)->required(flag.required);
      if (flag.repeatable) option->take_all();
      if (!flag.variable.empty()) option->envname(flag.variable);
      for (const std::string& other : flag.excludes) option->excludes(other);
    }
  }
}

// Refuses the first word that no command or flag took, and suggests the nearest name.
void refuse_unknown_words(const CLI::App& app) {
  std::vector<std::string> words = app.remaining(/*recurse=*/true);
  std::erase(words, "--");
  if (words.empty()) return;
  const std::string word = words.front().substr(0, words.front().find('='));
  std::vector<std::string> known;
  if (app.get_subcommands().empty()) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  } else if (!word.starts_with('-')) {
    fail(ErrorKind::invalid_argument,
         "'{}' is one argument too many; put quotes around a text of several words", base::printable(word));
  } else if (!app.remaining().empty()) {
    fail(ErrorKind::invalid_argument, "'{}' must come after the command", base::printable(word));
  } else {
    for (const CLI::Option* option : app.get_subcommands().front()->get_options())
      known.push_back(option->get_name());
  }
  const std::vector<std::string_view> views(known.begin(), known.end());
  fail(ErrorKind::invalid_argument, "'{}' is unknown; {}", base::printable(word),
       base::suggestion(
           word, views,
           app.get_subcommands().empty() ? "octavo --help lists the commands" : "--help lists the flags"));
}

// Returns the words with the command's synonyms replaced, in reverse order, as CLI11 takes them.
std::vector<std::string> resolve_synonyms(const CLI::App& app, std::span<const CommandSyntax> commands,
                                          std::span<const char* const> given) {
  std::vector<std::string> words;
  const auto syntax =
      given.empty() ? commands.end() : std::ranges::find(commands, given.front(), &CommandSyntax::name);
  bool has_flags = syntax != commands.end(), is_value = false;
  for (std::string word : given) {
    if (has_flags && !std::exchange(is_value, false) && word.starts_with('-')) {
      const std::size_t name_end = std::min(word.find('='), word.size());
      if (const auto synonym = syntax->synonyms.find(word.substr(0, name_end));
          synonym != syntax->synonyms.end())
        word.replace(0, name_end, synonym->second);
      if (word.empty()) continue;
      const CLI::Option* option = app.get_subcommand(syntax->name)->get_option_no_throw(word);
      is_value = option != nullptr && option->get_expected_min() > 0;
      has_flags = word != "--";
    }
    words.push_back(std::move(word));
  }
  std::ranges::reverse(words);
  return words;
}

}  // namespace

bool parse_command_line(std::span<const CommandSyntax> commands, int argc, const char* const* argv) {
  CLI::App app("Octavo runs large language models on your own machine.", "octavo");
  app.allow_windows_style_options(false);  // A path or a prompt may start with a slash.
  app.set_version_flag("--version", "octavo " OCTAVO_VERSION);
  app.require_subcommand(0, 1);
  app.allow_extras();  // They are refused below, with a suggestion.
  for (const CommandSyntax& command : commands) add_command(app, command);
  try {
    app.parse(resolve_synonyms(app, commands, std::span(argv, argc).subspan(argc > 0 ? 1 : 0)));
  } catch (const CLI::Success& success) {
    app.exit(success);
    return false;
  } catch (const CLI::ParseError& error) {
    refuse_unknown_words(app);
    fail(ErrorKind::invalid_argument, "{}; see --help", error.what());
  }
  refuse_unknown_words(app);
  if (!app.get_subcommands().empty()) return true;
  std::cerr << app.help();
  fail(ErrorKind::invalid_argument, "give a command, as in: octavo run \"Why is the sky blue?\"");
}

Flag text_flag(std::string names, std::string placeholder, std::string help, std::string& target) {
  if (!target.empty()) help += fmt::format(" [{}]", target);
  return {std::move(names), std::move(placeholder), std::move(help),
          [&target](const std::string& value) { target = value; }};
}

Flag text_flag(std::string names, std::string placeholder, std::string help,
               std::optional<std::string>& target) {
  return {std::move(names), std::move(placeholder), std::move(help),
          [&target](const std::string& value) { target = value; }};
}

Flag list_flag(std::string names, std::string placeholder, std::string help,
               std::vector<std::string>& target) {
  return {.names = std::move(names),
          .placeholder = std::move(placeholder),
          .help = std::move(help) + "; repeatable",
          .target = [&target](const std::string& value) { target.push_back(value); },
          .repeatable = true};
}

}  // namespace octavo::cli
