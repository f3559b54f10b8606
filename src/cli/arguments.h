#pragma once

#include <optional>
#include <string>
#include <vector>

#include "octavo/engine.h"
#include "server/settings.h"

namespace octavo::cli {

inline constexpr const char* kDefaultModel = "HuggingFaceTB/SmolLM2-360M-Instruct";

// The command line. Each command reads the fields that it has flags for.
struct Arguments {
  std::string command;
  std::string model = kDefaultModel;
  Options options;
  GenerateOptions generate;
  server::Settings server;

  std::optional<std::string> text;  // given on the command line
  std::optional<std::string> file;  // "-" is standard input
  std::optional<std::string> system;
  std::optional<std::string> tools_file;
  std::optional<std::string> json_schema;  // the schema itself, or its file
  std::vector<std::string> names;          // of hub models
  bool raw = false;
  bool json = false;

  std::optional<int> window, windows;  // perplexity
  int prompt_tokens = 512;             // bench, like the rest
  int generated_tokens = 128;
  int depth = 0;
  int repetitions = 3;

  std::string output;  // train-head, like the rest; `file` holds its prompts
  double minutes = 60;
  std::optional<double> writing_minutes;
  std::string python = "python3";
};

// Empty if it only asked for help or the version, which are then printed. Wrong usage is invalid_argument.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace octavo::cli
