#include "base/fail.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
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

// A chat template that renders the same text with and without the tools would drop them silently.
void refuse_ignored_tools(const Tokenizer& tokenizer, Chat chat) {
  if (chat.tools.empty()) return;
  const std::string with_tools = tokenizer.render_chat(chat);
  chat.tools.clear();
  try {
    if (tokenizer.render_chat(chat) != with_tools) return;
  } catch (const Error&) {
    return;  // A template that fails without tools does use them.
  }
  fail(ErrorKind::invalid_input,
       "the chat template has no place for tools; give one that has with --chat-template-file");
}

std::string read_schema(const std::string& given) {
  const std::size_t first = given.find_first_not_of(" \t\r\n");
  const bool is_text = first != given.npos && given[first] == '{';
  const std::string text = is_text ? given : base::read_text_file(given);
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
        {"completion_tokens", answer.tokens.size()}}},
      {"timings", {{"load_ms", load_ms}, {"prefill_ms", answer.prefill_ms}, {"decode_ms", answer.decode_ms}}},
      {"draft",
       {{"proposed", answer.draft.proposed},
        {"accepted", answer.draft.accepted},
        {"target_passes", answer.draft.target_passes}}},
      {"density", answer.density}};
  return json.dump() + "\n";
}

}  // namespace

void run(const Arguments& arguments) {
  const std::string text = read_input(arguments);
  if (text.empty() || (!arguments.raw && text.find_first_not_of(" \t\r\n") == text.npos)) {
    fail(ErrorKind::invalid_input,
         "the prompt is empty; give a text in quotes, a file with -f, or pipe one in");
  }
  const Chat chat = make_chat(arguments, text);
  GenerateOptions options = arguments.generate;
  if (arguments.json_schema) options.json_schema = read_schema(*arguments.json_schema);
  const auto start = Clock::now();
  Engine engine = load_engine(arguments);
  const double load_ms = milliseconds_since(start);
  const Tokenizer& tokenizer = engine.tokenizer();
  refuse_ignored_tools(tokenizer, chat);
  const std::vector<Token> prompt =
      arguments.raw ? tokenizer.encode_prompt(text) : tokenizer.encode_chat(chat);

  Progress progress;
  options.on_prefill = [&](int done, int total) {
    progress.show("reading the prompt", done, total, "tokens");
  };
  if (!arguments.json) options.on_piece = [](const Piece& piece) { print_answer(piece.text); };
  const Generation answer = engine.generate(prompt, options);
  print(arguments.json ? result_json(prompt, answer, load_ms) : "\n");
  if (answer.finish_reason == FinishReason::length && std::ssize(answer.tokens) != options.max_tokens) {
    note(fmt::format(
        "octavo: the answer is cut off: the context of {} tokens is full; raise --context or --cache-memory",
        engine.context()));
  }
  if (!arguments.json) note(summarise(answer));
}

}  // namespace octavo::cli
