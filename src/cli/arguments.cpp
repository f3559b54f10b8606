// The commands, and the flags that each takes.

#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/blanks.h"
#include "base/os/user_path.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/model_argument.h"
#include "cli/option_flags.h"
#include "cli/synonyms.h"

namespace octavo::cli {
namespace {

constexpr int kMaxPort = 65535;
constexpr Bounds<double> kServerSeconds{.least = 0.01, .most = 86400};
constexpr std::array<std::string_view, 3> kToolFormats{"hermes", "qwen-xml", "llama3"};

// CLI11 lists --help under this title, so a command's own flags follow it.
FlagGroup own_group(std::vector<Flag> flags) { return {"Options", std::move(flags)}; }

// A shell does not expand the ~ in --flag=~/file.
Flag path_flag(Flag flag) {
  flag.target = [take = std::get<Flag::Take>(flag.target)](const std::string& value) {
    take(base::expand_path(value));
  };
  return flag;
}

Flag json_flag(Arguments& arguments) {
  return {.names = "--json", .help = "Print the result as JSON", .target = &arguments.json};
}

Flag force_flag(Arguments& arguments) {
  return {
      .names = "--force", .help = "Also delete files that were not downloaded", .target = &arguments.force};
}

Flag system_flag(Arguments& arguments) {
  return text_flag("--system", "TEXT", "The system message", arguments.system);
}

Flag hub_names_flag(Arguments& arguments) {
  return {.names = "MODEL",
          .help = "org/repo[@revision][:Q8_0]",
          .target = &arguments.hub_names,
          .required = true};
}

FlagGroup text_group(Arguments& arguments) {
  Flag file = path_flag(text_flag("-f,--file", "FILE", "Read the text from a file", arguments.file));
  file.excludes = {"TEXT"};
  return own_group(
      {text_flag("TEXT", "", "Without it or --file, standard input is read", arguments.text), file});
}

FlagGroup prompt_group(Arguments& arguments, std::vector<std::string>& words) {
  return own_group(
      {{.names = "PROMPT",
        .help = "[MODEL] [PROMPT]. The prompt comes after any text that is piped in, and after the file's",
        .target = &words},
       path_flag(
           text_flag("-f,--file", "FILE", "Read a text from a file; - is standard input", arguments.file))});
}

FlagGroup model_group(Arguments& arguments, std::optional<std::string>& config_file) {
  std::vector<Flag> flags = option_flags(arguments.options);
  flags.push_back(list_flag(
      "--lora", "[NAME=]PATH",
      "A LoRA adapter: a PEFT folder or a GGUF file. In serve, a request's model picks one by its name",
      arguments.adapters));
  flags.insert(flags.begin(),
               {.names = "-m,--model",
                .placeholder = "NAME",
                .help = fmt::format("A folder, a GGUF file, org/repo[@revision][:Q8_0] or Ollama's name:tag. "
                                    "serve takes several, as [NAME=]MODEL [{}, or else {}]",
                                    kDefaultModelVariable, kDefaultModel),
                .target = [&arguments](const std::string& name) { arguments.models.push_back(name); },
                .repeatable = true});
  flags.push_back(text_flag("--config", "FILE", "These options as a JSON object", config_file));
  return {"Model", flags};
}

FlagGroup sampling_group(GenerateOptions& generate) {
  std::vector<Flag> flags = sampling_flags(generate.sampling);
  flags.insert(flags.begin(), ignoring_minus_one(number_flag("-n,--max-tokens", "The longest answer",
                                                             generate.max_tokens, {.least = 1})));
  flags.push_back(list_flag("--stop", "TEXT", "End the answer before this text", generate.stop));
  flags.push_back(
      {.names = "--ignore-eos", .help = "Go on past end tokens", .target = &generate.ignore_end_tokens});
  const auto take_breaker = [&breakers = generate.dry_sequence_breakers](const std::string& text) {
    (breakers ? *breakers : breakers.emplace()).push_back(text);
  };
  flags.push_back({.names = "--dry-sequence-breaker",
                   .placeholder = "TEXT",
                   .help = "No repetition reaches across this text; repeatable [a newline, :, \" and *]",
                   .target = take_breaker,
                   .repeatable = true});
  flags.push_back(text_flag("--grammar", "GBNF", "The answer follows this grammar", generate.grammar));
  flags.push_back(path_flag(
      {.names = "--grammar-file",
       .placeholder = "FILE",
       .help = "The same, from a file",
       .target = [&generate](const std::string& file) { generate.grammar = base::read_text_file(file); },
       .excludes = {"--grammar"}}));
  flags.push_back(text_flag("--regex", "PATTERN", "The whole answer matches this", generate.regex));
  return {"Sampling (octavo info shows the model's defaults)", flags};
}

FlagGroup thinking_group(reply::ThinkingRequest& thinking) {
  const auto take_switch = [&thinking](const std::string& given) {
    const std::string word = base::ascii_lower(given);
    if (word == "auto") return;
    thinking.is_enabled = word == "on" || word == "true";
    if (!*thinking.is_enabled && word != "off" && word != "false")
      fail(ErrorKind::invalid_argument, "--thinking is '{}', but must be on, off or auto",
           base::printable(given));
  };
  return {"Thinking",
          {{"--thinking", "HOW", "on, off, or auto for the chat template's choice [auto]", take_switch},
           ignoring_minus_one(number_flag("--thinking-budget",
                                          "After this many tokens of thinking the model must answer",
                                          thinking.budget, {.least = 0})),
           {.names = "--hide-thinking",
            .help = "The model thinks, but only its answer is shown",
            .target = &thinking.is_hidden}}};
}

FlagGroup run_group(Arguments& arguments) {
  return own_group(
      {system_flag(arguments),
       path_flag(list_flag("--image", "FILE", "A JPEG, PNG or WebP picture, which comes before the prompt",
                           arguments.picture_files)),
       path_flag(
           text_flag("--tools", "FILE", "A JSON list of tools for the chat template", arguments.tools_file)),
       {.names = "--raw",
        .help = "Continue the text, with no chat template",
        .target = &arguments.raw,
        .excludes = {"--system", "--tools", "--thinking", "--thinking-budget", "--hide-thinking", "--image"}},
       text_flag("--json-schema", "SCHEMA", "The answer fits this JSON schema, given as text or as a file",
                 arguments.json_schema),
       json_flag(arguments)});
}

Flag truncate_flag(bool& target) {
  return {
      .names = "--truncate", .help = "Cut a text that is too long, and do not refuse it", .target = &target};
}

FlagGroup embed_group(Arguments& arguments) {
  EmbedOptions& own = arguments.embed;
  return own_group(
      {number_flag("--dimensions", "Keep so many numbers of each vector [all]", own.dimensions, {.least = 1}),
       text_flag("--prompt-name", "NAME", "One of the model's prompts, to put before each text",
                 own.prompt_name),
       truncate_flag(own.truncate), json_flag(arguments)});
}

FlagGroup rerank_group(Arguments& arguments) {
  Flag query = text_flag("-q,--query", "TEXT", "What the documents should answer", arguments.query);
  query.required = true;
  return own_group(
      {query, number_flag("--top-n", "Print only the best so many [all]", arguments.top_n, {.least = 1}),
       text_flag("--instruction", "TEXT", "For Qwen3-Reranker: what makes a document relevant",
                 arguments.rerank.instruction),
       truncate_flag(arguments.rerank.truncate), json_flag(arguments)});
}

// A server offers adapters by their names. Any other one applies to everything.
void choose_adapters(Arguments& arguments) {
  for (const std::string& given : arguments.adapters) {
    std::error_code error;
    const std::size_t equals = std::filesystem::exists(given, error) ? given.npos : given.find('=');
    const std::string path = given.substr(equals + 1),
                      name = equals == given.npos ? "" : given.substr(0, equals);
    const bool is_named = arguments.command == serve && !name.empty();
    if ((is_named ? arguments.options.adapters.emplace(name, path)
                  : arguments.options.values.emplace("lora", path))
            .second)
      continue;
    fail(ErrorKind::invalid_argument,
         "only one adapter applies at a time; serve takes several, as --lora NAME=PATH with different names");
  }
}

FlagGroup served_models_group(Arguments& arguments) {
  server::Settings& server = arguments.server;
  return {
      "Several models",
      {{.names = "--all-models",
        .help = "Offer all that are in the Hugging Face cache and in Ollama's store",
        .target = &server.all_models},
       {.names = "--allow-pull",
        .help = "Requests may download models from the hub",
        .target = &server.allow_pull},
       number_flag("--unload-after",
                   "Idle seconds until a model is unloaded; -1 is never [300, or -1 for a single model]",
                   arguments.unload_after_seconds, {.least = -1}),
       size_flag("--memory",
                 "For the loaded models' weights and KV caches together [three quarters of the machine's]",
                 server.memory)}};
}

// In llama-server's list, "localhost" stands for the server's own page alone.
void allow_cors_origins(const std::string& list, server::Settings& server) {
  for (const std::string& origin : base::split_list(list)) {
    if (origin == "localhost") continue;
    server.allowed_origins.push_back(origin);
    if (const std::size_t scheme_end = origin.find("://"); scheme_end != origin.npos) {
      const std::string rest = origin.substr(scheme_end + 3);
      server.allowed_hosts.push_back(rest.substr(0, rest.find('/')));
    }
  }
}

FlagGroup server_group(Arguments& arguments) {
  server::Settings& server = arguments.server;
  const std::string formats = fmt::format("{}", fmt::join(kToolFormats, " or "));
  const auto take_tool_format = [&server, formats](const std::string& name) {
    if (std::ranges::count(kToolFormats, name) == 0)
      fail(ErrorKind::invalid_argument, "--tool-format is '{}', but must be {}", base::printable(name),
           formats);
    server.tool_format = name;
  };
  return own_group(
      {text_flag("--host", "ADDRESS", "One, or several with commas; 0.0.0.0 lets other machines in",
                 server.hosts),
       number_flag("--port", "0 takes any free one", server.port, {.least = 0, .most = kMaxPort}),
       list_flag("--api-key", "KEY", "Clients must send one of these [the variable OCTAVO_API_KEY]",
                 server.api_keys),
       path_flag(list_flag("--api-key-file", "FILE", "More keys, one on each line", server.api_key_files)),
       list_flag("--allow-origin", "URL", "Pages of this origin may call the server", server.allowed_origins),
       {"--cors-origins", "LIST",
        "llama-server's form of --allow-origin, with commas; it also allows their hosts",
        [&server](const std::string& list) { allow_cors_origins(list, server); }},
       list_flag("--allow-host", "NAME", "Clients may reach the server by this name", server.allowed_hosts),
       text_flag("--alias", "NAME", "The model's name in answers, or several names with commas",
                 arguments.alias),
       {"--tags", "LIST", "Words to show with the models in /v1/models, with commas",
        [&server](const std::string& list) {
          server.tags = base::split_list(base::printable(list, list.npos));
        }},
       {.names = "--verbose", .help = "A response shows its prompt", .target = &server.is_verbose},
       text_flag("--system", "TEXT", "The system message of a chat that has none", arguments.system),
       {.names = "--no-page", .help = "Do not serve the chat page", .target = &arguments.no_page},
       {"--tool-format", "NAME", formats + " [as the chat template shows]", take_tool_format}});
}

FlagGroup server_limits_group(server::Settings& server) {
  return {
      "Limits",
      {number_flag("--parallel", "Requests that run together", server.parallel, {.least = 1, .most = 1024}),
       number_flag("--max-queue", "Requests that may wait", server.max_queue, {.least = 0, .most = 65536}),
       number_flag("--max-connections", "Connections that may be open", server.max_connections,
                   {.least = 1, .most = 65536}),
       number_flag("--max-body-mb", "The largest request, in MiB", server.max_body_mb,
                   {.least = 1, .most = 1024}),
       number_flag("--client-timeout", "Seconds for a client to send a request, or to read a reply",
                   server.client_timeout_seconds, kServerSeconds),
       number_flag("--keep-alive", "Seconds of silence in a stream before a keep-alive is sent",
                   server.keep_alive_seconds, kServerSeconds),
       number_flag("--log-progress", "Seconds between two lines of the log about a slow request",
                   server.progress_seconds, kServerSeconds)}};
}

FlagGroup perplexity_group(Arguments& arguments) {
  Arguments::Perplexity& own = arguments.perplexity;
  return own_group(
      {number_flag("--window", fmt::format("Tokens that are run together [{}]", kDefaultPerplexityWindow),
                   own.window_tokens, {.least = 4}),
       number_flag("--windows", "Stop after this many windows [all]", own.max_windows, {.least = 1}),
       json_flag(arguments)});
}

FlagGroup bench_group(Arguments& arguments) {
  Arguments::Bench& own = arguments.bench;
  return own_group(
      {number_flag("-p,--prompt-tokens", "Tokens to prefill; 0 skips it", own.prompt_tokens, {.least = 0}),
       number_flag("-n,--generated-tokens", "Tokens to generate; 0 skips it", own.generated_tokens,
                   {.least = 0}),
       number_flag("-d,--depth", "Tokens in the KV cache beforehand", own.depth, {.least = 0}),
       number_flag("-r,--repetitions", "Runs to take the median of", own.repetitions, {.least = 1}),
       json_flag(arguments)});
}

FlagGroup export_group(Arguments& arguments) {
  Flag output =
      text_flag("-o,--output", "DIR", "An earlier export there is replaced", arguments.output_folder);
  output.required = true;
  return own_group({path_flag(output)});
}

FlagGroup train_head_group(Arguments::TrainHead& own) {
  Flag output =
      text_flag("-o,--output", "DIR", "The EAGLE-3 head's folder; a second run resumes there", own.output);
  output.required = true;
  Flag python =
      path_flag(text_flag("--python", "FILE", "A Python that has torch, numpy and safetensors", own.python));
  python.variable = "OCTAVO_PYTHON";
  return own_group(
      {path_flag(output),
       path_flag(text_flag("--prompts", "FILE", "One on each line, a .json list or .jsonl [the shipped ones]",
                           own.prompts_file)),
       number_flag("--minutes", "The whole budget, earlier runs included", own.minutes, {.least = 0}),
       number_flag(
           "--writing-minutes",
           fmt::format("The part in which the model writes answers [{:.0f}%]", kDefaultWritingShare * 100),
           own.writing_minutes, {.least = 0}),
       python});
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, const char* const* argv) {
  Arguments arguments;
  std::optional<std::string> config_file;
  const FlagGroup model = model_group(arguments, config_file);
  const FlagGroup sampling = sampling_group(arguments.generate);
  const FlagGroup text = text_group(arguments);
  const FlagGroup json = own_group({json_flag(arguments)});
  const FlagGroup hub_names = own_group({hub_names_flag(arguments)});

  const FlagGroup thinking = thinking_group(arguments.thinking);
  std::vector<std::string> words;
  const FlagGroup model_word =
      own_group({{.names = "MODEL", .help = "The same as --model", .target = &words}});
  const Flag weight_cache = {
      "--weight-cache", "DIR", "Where packed weights are kept, if not in the default folder",
      [&arguments](const std::string& folder) { arguments.options.values["weight_cache"] = folder; }};

  std::vector<CommandSyntax> commands;
  const auto add = [&](const char* name, void (&command)(const Arguments&), const char* help,
                       std::vector<FlagGroup> groups, std::map<std::string, std::string> synonyms = {}) {
    commands.push_back({name, help, std::move(groups),
                        [&arguments, &command] { arguments.command = command; }, std::move(synonyms)});
  };
  add("run", run, "Answer one prompt",
      {prompt_group(arguments, words), thinking, run_group(arguments), sampling, model},
      generation_synonyms());
  add("chat", chat, "Hold a conversation",
      {model_word, own_group({system_flag(arguments)}), thinking, sampling, model}, generation_synonyms());
  add("serve", serve, "Serve OpenAI's, Anthropic's, Ollama's and llama-server's APIs, and a chat page",
      {model_word, server_group(arguments), served_models_group(arguments),
       server_limits_group(arguments.server), thinking, sampling, model},
      server_synonyms());
  add("embed", embed, "Print a vector for each line of a text", {text, embed_group(arguments), model});
  add("rerank", rerank, "Sort the lines of a text by their relevance to a query",
      {text, rerank_group(arguments), model});
  add("tokenize", tokenize, "Print a text's token ids", {text, model});
  add("perplexity", perplexity, "Measure how well the model predicts a text",
      {text, perplexity_group(arguments), model});
  add("bench", bench, "Measure tokens per second", {bench_group(arguments), model});
  add("info", info, "Show the model, the KV cache's layout and the options in effect",
      {model_word, json, model});
  add("check-device", check_device, "Check an NPU's or GPU's logits against the CPU's, and measure its speed",
      {json, model});
  add("export-graphs", export_graphs, "Write the graphs that OpenVINO would compile, as IR files",
      {export_group(arguments), model});
  add("train-head", train_head, "Train an EAGLE-3 head that drafts for the model",
      {train_head_group(arguments.train_head), model});
  add("pull", pull, "Download models into the Hugging Face cache", {hub_names});
  add("list", list, "List the models in the Hugging Face cache",
      {json, own_group({{.names = "--all",
                         .help = "Also list Ollama's models, and other models' packed weights",
                         .target = &arguments.all},
                        weight_cache})});
  add("rm", remove, "Delete models from the Hugging Face cache, with their packed weights",
      {hub_names, own_group({force_flag(arguments),
                             {.names = "--packed",
                              .help = "Delete only the packed weights, of any model",
                              .target = &arguments.only_packed,
                              .excludes = {"--force"}},
                             weight_cache})});

  if (!parse_command_line(commands, argc, argv)) return std::nullopt;
  const std::span<const char* const> given(argv, argc);
  const auto after_dashes = given.end() - std::ranges::find(given, std::string_view("--")) - 1;
  choose_model(arguments, words, /*words_are_text=*/after_dashes >= std::ssize(words));
  choose_adapters(arguments);
  // A merge keeps the keys that are there, so flags win over the file.
  if (config_file) arguments.options.values.merge(Options::from_file(*config_file).values);
  return arguments;
}

}  // namespace octavo::cli
