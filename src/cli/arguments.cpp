// The commands, and the flags that each takes.

#include "cli/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/os/user_path.h"
#include "cli/commands.h"
#include "cli/option_flags.h"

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

FlagGroup prompt_group(Arguments& arguments) {
  return own_group({text_flag("PROMPT", "", "It comes after any text that is piped in, and after the file's",
                              arguments.text),
                    path_flag(text_flag("-f,--file", "FILE", "Read a text from a file; - is standard input",
                                        arguments.file))});
}

FlagGroup model_group(Arguments& arguments, std::optional<std::string>& config_file) {
  std::vector<Flag> flags = option_flags(arguments.options);
  flags.insert(flags.begin(),
               text_flag("-m,--model", "NAME", "A folder, a GGUF file or org/repo[@revision][:Q8_0]",
                         arguments.model));
  flags.push_back(text_flag("--config", "FILE", "These options as a JSON object", config_file));
  return {"Model", flags};
}

FlagGroup sampling_group(GenerateOptions& generate) {
  std::vector<Flag> flags = sampling_flags(generate.sampling);
  flags.insert(flags.begin(),
               number_flag("-n,--max-tokens", "The longest answer", generate.max_tokens, {.least = 1}));
  flags.push_back(list_flag("--stop", "TEXT", "End the answer before this text", generate.stop));
  flags.push_back(
      {.names = "--ignore-eos", .help = "Go on past end tokens", .target = &generate.ignore_end_tokens});
  return {"Sampling (octavo info shows the model's defaults)", flags};
}

FlagGroup run_group(Arguments& arguments) {
  return own_group(
      {system_flag(arguments),
       path_flag(
           text_flag("--tools", "FILE", "A JSON list of tools for the chat template", arguments.tools_file)),
       {.names = "--raw",
        .help = "Continue the text, with no chat template",
        .target = &arguments.raw,
        .excludes = {"--system", "--tools"}},
       text_flag("--json-schema", "SCHEMA", "The answer fits this JSON schema, given as text or as a file",
                 arguments.json_schema),
       json_flag(arguments)});
}

FlagGroup server_group(server::Settings& server) {
  const std::string formats = fmt::format("{}", fmt::join(kToolFormats, " or "));
  const auto take_tool_format = [&server, formats](const std::string& name) {
    if (std::ranges::count(kToolFormats, name) == 0)
      fail(ErrorKind::invalid_argument, "--tool-format is '{}', but must be {}", base::printable(name),
           formats);
    server.tool_format = name;
  };
  return own_group(
      {text_flag("--host", "ADDRESS", "0.0.0.0 lets other machines in", server.host),
       number_flag("--port", "0 takes any free one", server.port, {.least = 0, .most = kMaxPort}),
       list_flag("--api-key", "KEY", "Clients must send one of these [the variable OCTAVO_API_KEY]",
                 server.api_keys),
       path_flag(list_flag("--api-key-file", "FILE", "More keys, one on each line", server.api_key_files)),
       list_flag("--allow-origin", "URL", "Pages of this origin may call the server", server.allowed_origins),
       list_flag("--allow-host", "NAME", "Clients may reach the server by this name", server.allowed_hosts),
       text_flag("--alias", "NAME", "The model's name in answers", server.model_name),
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
                   server.keep_alive_seconds, kServerSeconds)}};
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

  std::vector<CommandSyntax> commands;
  const auto add = [&](const char* name, void (&command)(const Arguments&), const char* help,
                       std::vector<FlagGroup> groups) {
    commands.push_back(
        {name, help, std::move(groups), [&arguments, &command] { arguments.command = command; }});
  };
  add("run", run, "Answer one prompt", {prompt_group(arguments), run_group(arguments), sampling, model});
  add("chat", chat, "Hold a conversation", {own_group({system_flag(arguments)}), sampling, model});
  add("serve", serve, "Serve OpenAI's and Anthropic's APIs, and a chat page, over HTTP",
      {server_group(arguments.server), server_limits_group(arguments.server), model});
  add("tokenize", tokenize, "Print a text's token ids", {text, model});
  add("perplexity", perplexity, "Measure how well the model predicts a text",
      {text, perplexity_group(arguments), model});
  add("bench", bench, "Measure tokens per second", {bench_group(arguments), model});
  add("info", info, "Show the model, the KV cache's layout and the options in effect", {json, model});
  add("check-device", check_device, "Check an NPU's or GPU's logits against the CPU's, and measure its speed",
      {json, model});
  add("export-graphs", export_graphs, "Write the graphs that OpenVINO would compile, as IR files",
      {export_group(arguments), model});
  add("train-head", train_head, "Train an EAGLE-3 head that drafts for the model",
      {train_head_group(arguments.train_head), model});
  add("pull", pull, "Download models into the Hugging Face cache", {hub_names});
  add("list", list, "List the models in the Hugging Face cache", {json});
  add("rm", remove, "Delete models from the Hugging Face cache",
      {hub_names, own_group({force_flag(arguments)})});

  if (!parse_command_line(commands, argc, argv)) return std::nullopt;
  // A merge keeps the keys that are there, so flags win over the file.
  if (config_file) arguments.options.values.merge(Options::from_file(*config_file).values);
  return arguments;
}

}  // namespace octavo::cli
