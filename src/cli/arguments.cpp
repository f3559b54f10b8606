#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "base/fail.h"
#include "base/nearest.h"
#include "base/text_file.h"

namespace octavo::cli {
namespace {

// CLI11 would read 010 as octal, and wrap a negative seed around.
template <class Number>
Number parse_number(const std::string& flags, const std::string& text, std::optional<Number> least,
                    std::optional<Number> most = {}) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || (least && !(number >= *least)) ||
      (most && number > *most)) {
    fail(ErrorKind::invalid_argument, "{} is '{}', but must be a {}number{}{}",
         flags.substr(flags.rfind(',') + 1), base::printable(text),
         std::is_integral_v<Number> ? "whole " : "", least ? fmt::format(" from {}", *least) : "",
         most ? fmt::format(" to {}", *most) : "");
  }
  return number;
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "octavo " OCTAVO_VERSION);
    app_.require_subcommand(0, 1);
    app_.allow_extras();  // refused below, with a suggestion

    begin("run", "Answer one prompt");
    add_input("PROMPT");
    add_system();
    add_text("--tools", "FILE", "A JSON list of tools for the chat template", arguments_.tools_file);
    command_->add_flag("--raw", arguments_.raw, "Continue the text, with no chat template")
        ->excludes("--system", "--tools");
    add_text("--json-schema", "SCHEMA", "The answer fits this JSON schema, given as text or as a file",
             arguments_.json_schema);
    add_json();
    add_sampling();
    add_model();

    begin("chat", "Hold a conversation");
    add_system();
    add_sampling();
    add_model();

    begin("serve", "Serve OpenAI's and Anthropic's APIs, and a chat page, over HTTP");
    add_server();
    add_model();

    begin("tokenize", "Print a text's token ids");
    add_input("TEXT");
    add_model();

    begin("perplexity", "Measure how well the model predicts a text");
    add_input("TEXT");
    add_number<int>("--window", "Tokens that are run together [512]", arguments_.window, 4);
    add_number<int>("--windows", "Stop after this many windows [all]", arguments_.windows, 1);
    add_json();
    add_model();

    begin("bench", "Measure tokens per second");
    add_number<int>("-p,--prompt-tokens", "Tokens to prefill; 0 skips it [512]", arguments_.prompt_tokens, 0);
    add_number<int>("-n,--generated-tokens", "Tokens to generate; 0 skips it [128]",
                    arguments_.generated_tokens, 0);
    add_number<int>("-d,--depth", "Tokens in the cache beforehand [0]", arguments_.depth, 0);
    add_number<int>("-r,--repetitions", "Runs to take the median of [3]", arguments_.repetitions, 1);
    add_json();
    add_model();

    begin("info", "Show the model, the cache's layout and the options in effect");
    add_json();
    add_model();

    begin("train-head", "Train an EAGLE-3 head that drafts for the model");
    add_text("-o,--output", "DIR", "The head's folder; run again, it goes on there", arguments_.output)
        ->required();
    add_text("--prompts", "FILE", "One on each line, a .json list or .jsonl [the shipped ones]",
             arguments_.file);
    add_number<double>("--minutes", "The whole budget, earlier runs included [60]", arguments_.minutes, 0);
    add_number<double>("--writing-minutes", "The part in which the model writes answers [45%]",
                       arguments_.writing_minutes, 0);
    add_text("--python", "FILE", "A Python that has torch, numpy and safetensors [python3]",
             arguments_.python)
        ->envname("OCTAVO_PYTHON");
    add_model();

    begin("pull", "Download models into the Hugging Face cache");
    command_->add_option("MODEL", arguments_.names, "org/repo or org/repo:Q8_0")->required();
    begin("list", "List the models in the Hugging Face cache");
    add_json();
    begin("rm", "Delete models from the Hugging Face cache");
    command_->add_option("MODEL", arguments_.names, "org/repo or org/repo:Q8_0")->required();
  }

  std::optional<Arguments> parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& success) {
      app_.exit(success);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      refuse_extras();
      fail(ErrorKind::invalid_argument, "{}; see --help", error.what());
    }
    refuse_extras();
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      fail(ErrorKind::invalid_argument, "give a command, as in: octavo run \"Why is the sky blue?\"");
    }
    arguments_.command = app_.get_subcommands().front()->get_name();
    if (config_file_) arguments_.options.values.merge(Options::from_file(*config_file_).values);  // flags win
    return arguments_;
  }

 private:
  void begin(const std::string& name, const std::string& help) {
    command_ = app_.add_subcommand(name, help);
    group_ = "Options";
  }

  CLI::Option* add(const std::string& flags, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& take) {
    const auto take_all = [take](const CLI::results_t& values) {
      for (const std::string& value : values) take(value);
      return true;
    };
    return command_->add_option(flags, take_all, help)->type_name(type)->group(group_);
  }

  template <class Target>
  CLI::Option* add_text(const std::string& flags, const std::string& type, const std::string& help,
                        Target& target) {
    return add(flags, type, help, [&target](const std::string& value) { target = value; });
  }

  template <class Number, class Target>
  void add_number(const std::string& flags, const std::string& help, Target& target,
                  std::optional<Number> least = {}, std::optional<Number> most = {}) {
    add(flags, "N", help, [flags, least, most, &target](const std::string& value) {
      target = parse_number(flags, value, least, most);
    });
  }

  void add_list(const std::string& flags, const std::string& type, const std::string& help,
                std::vector<std::string>& list) {
    add(flags, type, help, [&list](const std::string& value) { list.push_back(value); })->take_all();
  }

  void add_json() { command_->add_flag("--json", arguments_.json, "Print the result as JSON"); }
  void add_system() { add_text("--system", "TEXT", "The system message", arguments_.system); }

  void add_input(const std::string& name) {
    CLI::Option* text = add_text(name, "", "Without it or --file, standard input is read", arguments_.text);
    add_text("-f,--file", "FILE", "Read the text from a file", arguments_.file)->excludes(text);
  }

  void add_sampling() {
    group_ = "Sampling (octavo info shows the model's defaults)";
    GenerateOptions& generate = arguments_.generate;
    add_number<int>("-n,--max-tokens", "The longest answer", generate.max_tokens, 1);
    add_number<float>("--temperature", "0 is greedy", generate.sampling.temperature, 0);
    add_number<int>("--top-k", "Keep the likeliest N tokens; 0 keeps all", generate.sampling.top_k, 0);
    add_number<float>("--top-p", "Keep the likeliest tokens that make up this share", generate.sampling.top_p,
                      0);
    add_number<float>("--min-p", "Keep tokens this likely, relative to the best", generate.sampling.min_p, 0);
    add_number<float>("--repetition-penalty", "1 is none", generate.sampling.repetition_penalty, 0);
    add_number<float>("--presence-penalty", "0 is none", generate.sampling.presence_penalty);
    add_number<float>("--frequency-penalty", "0 is none", generate.sampling.frequency_penalty);
    add_number<std::uint64_t>("--seed", "Another seed gives another answer [0]", generate.sampling.seed, 0);
    add_list("--stop", "TEXT", "End the answer before this text; repeatable", generate.stop);
    command_->add_flag("--ignore-eos", generate.ignore_end_tokens, "Go on past end tokens")->group(group_);
  }

  void add_server() {
    server::Settings& server = arguments_.server;
    add_text("--host", "ADDRESS", "0.0.0.0 lets other machines in [127.0.0.1]", server.host);
    add_number<int>("--port", "0 takes any free one [8080]", server.port, 0, 65535);
    add("--api-key", "KEY", "Clients must send it [the variable OCTAVO_API_KEY]",
        [&server](const std::string& key) {
          if (key.empty())
            fail(ErrorKind::invalid_argument, "--api-key is empty; give a key, or leave the flag out");
          server.api_key = key;
        });
    add_list("--allow-origin", "URL", "Pages of this origin may call the server; repeatable",
             server.allowed_origins);
    add_list("--allow-host", "NAME", "Clients may reach the server by this name; repeatable",
             server.allowed_hosts);
    add_text("--alias", "NAME", "The model's name in answers", server.model_name);
    add_text("--tool-format", "NAME", "[as the chat template shows]", server.tool_format)
        ->check(CLI::IsMember({"hermes", "qwen-xml", "llama3"}));
    group_ = "Limits";
    add_number<int>("--parallel", "Requests that run together [32]", server.parallel, 1, 1024);
    add_number<int>("--max-queue", "Requests that may wait [128]", server.max_queue, 0, 65536);
    add_number<int>("--max-connections", "[512]", server.max_connections, 1, 65536);
    add_number<int>("--max-body-mb", "The largest request, in MiB [16]", server.max_body_mb, 1, 1024);
    add_number<double>("--client-timeout", "Seconds to send a request, or to take what is sent [60]",
                       server.client_timeout_seconds, 0.01, 86400);
    add_number<double>("--keep-alive", "Seconds of silence in a stream before a comment is sent [5]",
                       server.keep_alive_seconds, 0.01, 86400);
  }

  // The flag --some-name sets the option some_name.
  void add_option(const std::string& flags, const std::string& type, const std::string& help) {
    std::string key = flags.substr(flags.find("--") + 2);
    std::replace(key.begin(), key.end(), '-', '_');
    add(flags, type, help, [this, key](const std::string& value) { arguments_.options.values[key] = value; });
  }

  void add_stage(const std::string& stage) {
    add("--" + stage, "KEY=VALUE",
        "This stage's threads or chunk; on OpenVINO also its device, hint, kv or a PROPERTY; repeatable",
        [this, stage](const std::string& pair) {
          const std::size_t equals = pair.find('=');
          if (equals == pair.npos)
            fail(ErrorKind::invalid_argument, "--{} takes KEY=VALUE, as in threads=4", stage);
          arguments_.options.values[stage + "." + pair.substr(0, equals)] = pair.substr(equals + 1);
        })
        ->take_all();
  }

  void add_model() {
    group_ = "Model";
    add_text("-m,--model", "NAME",
             fmt::format("A folder, a GGUF file or org/repo[:Q8_0] [{}]", kDefaultModel), arguments_.model);
    add_option("-t,--threads", "N", "[the cores that this process may use]");
    add_option("-c,--context", "N", "The most tokens in a sequence [the model's own]");
    add_option("--weights", "TYPE",
               "q8, q4 or native; on OpenVINO also f16 or f32 [q8 for float files, else as stored]");
    add_option("--kv", "TYPE", "f16, q8 or f32 [f16]");
    add_option("--chunk", "N", "Rows per step; 0 is the whole prompt [256; OpenVINO 128]");
    add_stage("prefill");
    add_stage("generate");
    add_option("--cache-memory", "SIZE", "Such as 512M [half the memory left after the weights]");
    add_option("--disk-cache", "DIR", "Keep computed prefixes in this folder");
    add_option("--disk-cache-size", "SIZE", "[10G]");
    add_option("--weight-cache", "DIR", "For packed weights, or none [~/.cache/octavo/weights]");
    add_option("--weight-cache-size", "SIZE", "[32G]");
    add_option("--page-tokens", "N", "A multiple of 16 [32; OpenVINO 128]");
    add_option("--chat-template-file", "FILE", "Replaces the model's template");
    add_option("--pooling", "NAME",
               "For embeddings: last, mean, weighted_mean, max or first [the model's own]");
    add_option("--instruction-set", "NAME", "Such as avx2 or portable [auto]");
    add_option("--backend", "NAME", "cpu or openvino [cpu]");
    add_option("--device", "NAME", "OpenVINO's CPU, GPU or NPU [CPU]");
    add_option("--cache-dir", "DIR", "For OpenVINO's compiled graphs, or none [~/.cache/octavo/openvino]");
    add_option("--draft", "NAME", "none, ngram, an EAGLE-3 head or a smaller model [ngram; OpenVINO none]");
    add_option("--draft-tokens", "N", "Check this many guesses in each step [tuned as it runs]");
    add_option("--draft-depth", "N", "Guess at most this far ahead [16]");
    add_option("--sparse", "NAME", "none, or xattention for long prompts [none]");
    add_option("--sparse-threshold", "N", "The share of attention to keep, from 0 to 1 [0.9]");
    add_option("--sparse-selection", "NAME", "peak or published [peak]");
    add_option("--sparse-stride", "N", "2, 4, 8 or 16 [8]");
    add_option("--sparse-block", "N", "A multiple of 16 [64]");
    add_option("--sparse-tail", "N", "The prompt's last tokens stay dense [128]");
    add_option("--sparse-min-prompt", "N", "A shorter prompt stays dense [2048]");
    add_text("--config", "FILE", "These options as a JSON object", config_file_);
  }

  void refuse_extras() const {
    std::vector<std::string> extras = app_.remaining(true);
    std::erase(extras, "--");
    if (extras.empty()) return;
    const std::string extra = extras.front().substr(0, extras.front().find('='));
    std::vector<std::string> known;
    if (app_.get_subcommands().empty()) {
      for (const CLI::App* command : app_.get_subcommands({})) known.push_back(command->get_name());
    } else if (!app_.remaining().empty() && extra.starts_with('-')) {
      fail(ErrorKind::invalid_argument, "'{}' must come after the command", base::printable(extra));
    } else if (extra.starts_with('-')) {
      for (const CLI::Option* option : app_.get_subcommands().front()->get_options())
        known.push_back(option->get_name());
    } else {
      fail(ErrorKind::invalid_argument,
           "'{}' is one argument too many; put quotes around a text of several words",
           base::printable(extra));
    }
    const std::vector<std::string_view> views(known.begin(), known.end());
    fail(ErrorKind::invalid_argument, "'{}' is unknown; did you mean '{}'?", base::printable(extra),
         base::nearest_name(extra, views));
  }

  CLI::App app_{"Octavo runs large language models on your own machine.", "octavo"};
  CLI::App* command_ = nullptr;  // that flags are being added to
  std::string group_;
  Arguments arguments_;
  std::optional<std::string> config_file_;
};

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  return Parser().parse(argc, argv);
}

}  // namespace octavo::cli
