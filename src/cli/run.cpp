#include "base/blanks.h"
#include "base/fail.h"
#include "base/os/stream.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "chat/reply_reader.h"
#include "chat/request.h"
#include "cli/answer_printer.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/prompt_input.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

Chat make_chat(const Arguments& arguments, const std::string& prompt) {
  Chat chat;
  if (arguments.system) chat.messages.push_back({"system", *arguments.system});
  std::string content;
  for (const std::string& file : arguments.picture_files)
    content += chat.add_picture(Picture::from_file(file));
  chat.messages.push_back({"user", content + prompt});
  if (arguments.tools_file) {
    const auto tools =
        formats::parse_ordered_json(base::read_text_file(*arguments.tools_file), *arguments.tools_file);
    if (!tools.is_array())
      fail(ErrorKind::invalid_input, "{} must hold a JSON list of tools", *arguments.tools_file);
    for (const auto& tool : tools) chat.tools.push_back(tool.dump());
  }
  return chat;
}

// It does not read the tools, so their calls are printed as the model writes them.
chat::Prompt make_prompt(Engine& engine, Chat chat, const Arguments& arguments, GenerateOptions options) {
  chat::check_can_chat(engine);
  const chat::Format format(engine.tokenizer());
  chat::Request request = chat::Request::of(std::move(chat));
  request.set_thinking(format, arguments.thinking.is_enabled);
  options.thinking_budget = arguments.thinking.budget;
  return chat::prepare(format, std::move(request), std::move(options));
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
  // As in Ollama, a model without a prompt starts a chat.
  const bool has_prompt = arguments.text || arguments.file || !base::is_terminal(stdin);
  const bool suits_chat = !arguments.raw && !arguments.json && !arguments.tools_file &&
                          !arguments.json_schema && arguments.picture_files.empty();
  if (!has_prompt && suits_chat && !arguments.models.empty()) return cli::chat(arguments);

  const PromptInput input(arguments);
  Chat chat = make_chat(arguments, input.text());
  GenerateOptions options = arguments.generate;
  if (arguments.json_schema) options.json_schema = read_schema(*arguments.json_schema);
  const auto start = Clock::now();
  Engine engine = load_engine(arguments);
  const double load_ms = milliseconds_since(start);
  chat::Prompt prompt = arguments.raw ? chat::Prompt{engine.tokenizer().encode_prompt(input.text()), options}
                                      : make_prompt(engine, std::move(chat), arguments, options);
  input.refuse_late_text();

  Progress progress;
  prompt.options.on_prefill = [&](int done, int total) {
    progress.show("reading the prompt", done, total, "tokens");
  };
  AnswerPrinter printer(arguments.thinking.is_hidden);
  chat::ReplyReader reader(prompt.syntax, [&](const ChatEvent& event) {
    if (!arguments.json) printer.push_event(event);
  });
  prompt.options.on_piece = [&](const Piece& piece) {
    if (!arguments.json) printer.push_text(piece.text);
    reader.push(piece.text);
  };
  Reply reply = reader.finish(engine.generate(prompt.tokens, prompt.options));
  Generation& answer = reply.generation;
  input.refuse_late_text();
  if (arguments.json) {
    if (arguments.thinking.is_hidden) answer.text = reply.message.content;
    print(result_json(prompt.tokens, answer, load_ms));
  } else {
    printer.finish(answer);
  }
  if (has_filled_context(engine, options, answer)) {
    note(fmt::format(
        "octavo: the answer is cut off: the context of {} tokens is full; raise --context or --cache-memory",
        engine.context()));
  }
  if (!arguments.json) note(summarise(answer));
}

}  // namespace octavo::cli
