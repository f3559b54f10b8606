#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/markers.h"
#include "cli/prompt_input.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

Chat make_chat(const Arguments& arguments, const std::string& prompt) {
  Chat chat;
  if (arguments.system) chat.messages.push_back({"system", *arguments.system});
  chat.messages.push_back({"user", prompt});
  if (arguments.tools_file) {
    const auto tools =
        formats::parse_ordered_json(base::read_text_file(*arguments.tools_file), *arguments.tools_file);
    if (!tools.is_array())
      fail(ErrorKind::invalid_input, "{} must hold a JSON list of tools", *arguments.tools_file);
    for (const auto& tool : tools) chat.tools.push_back(tool.dump());
  }
  return chat;
}

void fit_to_template(const Tokenizer& tokenizer, Chat& chat, GenerateOptions& options) {
  const reply::TemplateTraits traits = template_traits(tokenizer);
  if (!chat.tools.empty() && !traits.shows_tools) {
    fail(ErrorKind::invalid_input,
         "the chat template has no place for tools; give one that has with --chat-template-file");
  }
  traits.fit.apply(chat);
  set_markers(traits, !chat.tools.empty(), options);
}

std::string read_schema(const std::string& given) {
  const bool is_text = base::trimmed(given).starts_with('{');
  const std::string text = is_text ? given : base::read_text_file(base::expand_path(given));
  return formats::parse_ordered_json(text, is_text ? "--json-schema" : given).dump();
}

std::string result_json(const std::vector<Token>& prompt, const Generation& answer, double load_ms) {
  const formats::OrderedJson json{
      {"text", answer.text},
      {"prompt_token_ids", prompt},
      {"token_ids", answer.tokens},
      {"logprobs", answer.logprobs},
      {"finish_reason", answer.finish_reason == FinishReason::length ? "length" : "stop"},
      {"usage",
       {{"prompt_tokens", answer.prompt_tokens},
        {"cached_tokens", answer.cached_tokens},
        {"replayed_tokens", answer.replayed_tokens},
        {"completion_tokens", answer.tokens.size()}}},
      {"timings", {{"load_ms", load_ms}, {"prefill_ms", answer.prefill_ms}, {"decode_ms", answer.decode_ms}}},
      {"draft",
       {{"proposed", answer.draft.proposed},
        {"accepted", answer.draft.accepted},
        {"target_passes", answer.draft.target_passes}}},
      {"density", answer.density},
      {"seed", answer.seed}};
  return json.dump() + "\n";
}

}  // namespace

void run(const Arguments& arguments) {
  const PromptInput input(arguments);
  Chat chat = make_chat(arguments, input.text());
  GenerateOptions options = arguments.generate;
  if (arguments.json_schema) options.json_schema = read_schema(*arguments.json_schema);
  const auto start = Clock::now();
  Engine engine = load_engine(arguments);
  const double load_ms = milliseconds_since(start);
  const Tokenizer& tokenizer = engine.tokenizer();
  if (!arguments.raw) fit_to_template(tokenizer, chat, options);
  const std::vector<Token> prompt =
      arguments.raw ? tokenizer.encode_prompt(input.text()) : tokenizer.encode_chat(chat);
  input.refuse_late_text();

  Progress progress;
  options.on_prefill = [&](int done, int total) {
    progress.show("reading the prompt", done, total, "tokens");
  };
  if (!arguments.json) options.on_piece = [](const Piece& piece) { print_answer(piece.text); };
  const Generation answer = engine.generate(prompt, options);
  input.refuse_late_text();
  print(arguments.json ? result_json(prompt, answer, load_ms) : "\n");
  if (has_filled_context(engine, options, answer)) {
    note(fmt::format(
        "octavo: the answer is cut off: the context of {} tokens is full; raise --context or --cache-memory",
        engine.context()));
  }
  if (!arguments.json) note(summarise(answer));
}

}  // namespace octavo::cli
