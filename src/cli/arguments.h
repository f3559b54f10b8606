#pragma once

#include <optional>
#include <string>
#include <vector>

#include "octavo/engine.h"
#include "server/settings.h"

namespace octavo::cli {

inline constexpr const char* kDefaultModel = "HuggingFaceTB/SmolLM2-360M-Instruct";
inline constexpr const char* kDefaultModelVariable = "OCTAVO_MODEL";  // It replaces that one.
inline constexpr const char* kDefaultEmbedder = "sentence-transformers/all-MiniLM-L6-v2";
inline constexpr const char* kDefaultReranker = "cross-encoder/ms-marco-MiniLM-L6-v2";
inline constexpr int kDefaultPerplexityWindow = 512;
inline constexpr double kDefaultWritingShare = 0.45;  // Of train-head's minutes.

// The parsed command line. Each command reads the fields that it has flags for.
struct Arguments {
  void (*command)(const Arguments&) = nullptr;
  std::vector<std::string> models;  // Those that the command line names.
  std::string model;                // The first of them, or else the default.
  Options options;
  GenerateOptions generate;
  EmbedOptions embed;
  RerankOptions rerank;
  std::string query;
  std::optional<int> top_n;
  std::vector<std::string> picture_files, adapters;
  reply::ThinkingRequest thinking;
  server::Settings server;
  std::optional<std::string> alias;
  std::optional<double> unload_after_seconds;

  std::optional<std::string> text;  // The input, if it is on the command line.
  std::optional<std::string> file;  // The input's file, or "-" for standard input.
  std::optional<std::string> system;
  std::optional<std::string> tools_file;
  std::optional<std::string> json_schema;  // The schema itself, or its file.
  std::string output_folder;
  std::vector<std::string> hub_names;
  bool raw = false;
  bool json = false;
  bool force = false;
  bool all = false;
  bool only_packed = false;
  bool no_page = false;

  struct Perplexity {
    std::optional<int> window_tokens, max_windows;
  } perplexity;

  struct Bench {
    int prompt_tokens = 512;
    int generated_tokens = 128;
    int depth = 0;
    int repetitions = 3;
  } bench;

  struct TrainHead {
    std::string output;
    std::optional<std::string> prompts_file;
    double minutes = 60;
    std::optional<double> writing_minutes;
    std::string python = "python3";
  } train_head;
};

// Returns nothing after printing the help or the version. Wrong usage is an invalid_argument.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace octavo::cli
