#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/conversation_file.h"
#include "cli/terminal.h"

namespace octavo::cli {
namespace {

constexpr std::string_view kHelp =
    "/undo       take back the last question and its answer\n"
    "/retry      answer the last question again, with the next seed\n"
    "/save FILE  save the conversation, and its cache as FILE.kv\n"
    "/load FILE  go on with a saved conversation\n"
    "/clear      start again\n"
    "/exit       leave, as Ctrl-D does\n"
    "End a line with \\ to go on in the next. Start with // to send a leading /. Ctrl-C stops an answer.";

// A turn needs room for its answer: this many tokens, or this fraction of a small context.
constexpr int kAnswerRoomTokens = 64;
constexpr int kAnswerRoomDivisor = 8;

class Conversation {
 public:
  explicit Conversation(const Arguments& arguments)
      : engine_(load_engine(arguments)), options_(arguments.generate) {
    if (!engine_.tokenizer().has_chat_template()) {
      fail(ErrorKind::invalid_input,
           "the model has no chat template; give one with --chat-template-file, or use run --raw");
    }
    if (arguments.system) messages_.push_back({"system", *arguments.system});
  }

  void run() {
    if (lines_.is_terminal()) note("Type a message, or /help. Ctrl-D leaves.");
    while (const std::optional<std::string> line = read_message()) {
      if (*line == "/exit" || *line == "/quit") return;
      try {
        if (line->starts_with('/') && !line->starts_with("//")) {
          run_command(*line);
        } else if (line->find_first_not_of(" \t\n") != line->npos) {
          ask(messages_, base::decode_text(line->substr(line->starts_with("//") ? 1 : 0), "the message"));
        }
      } catch (const Error& error) {
        // A person can go on after an error, but a script's later lines would depend on the failed one.
        if (!lines_.is_terminal() || error.kind() == ErrorKind::invalid_argument) throw;
        note(std::string("octavo: ") + error.what());
      }
    }
  }

 private:
  using Messages = std::vector<Message>;

  std::optional<std::string> read_message() {
    std::optional<std::string> message = lines_.read("> ");
    while (message && message->ends_with('\\')) {
      message->back() = '\n';
      *message += lines_.read(". ").value_or("");
    }
    return message;
  }

  void run_command(const std::string& line) {
    const std::string command = line.substr(0, line.find(' '));
    std::string file = line.substr(std::min(line.find_first_not_of(' ', command.size()), line.size()));
    file.erase(file.find_last_not_of(' ') + 1);
    const bool takes_file = command == "/save" || command == "/load";
    if (takes_file && file.empty())
      fail(ErrorKind::invalid_input, "{0} needs a file, as in: {0} chat.json", command);
    if (command == "/save") return save(file);
    if (command == "/load") return load(file);
    if (line == "/help") return note(kHelp);
    if (command == "/clear" && file.empty()) {
      messages_.erase(std::ranges::find(messages_, "user", &Message::role), messages_.end());
      return note("The conversation is cleared.");
    }
    if ((command != "/undo" && command != "/retry") || !file.empty()) {
      fail(ErrorKind::invalid_input, "there is no command '{}'; /help lists them", base::printable(line));
    }
    const auto last = std::ranges::find(messages_.rbegin(), messages_.rend(), "user", &Message::role);
    if (last == messages_.rend())
      fail(ErrorKind::invalid_input, "there is no question to {} yet", command.substr(1));
    Messages earlier(messages_.begin(), std::prev(last.base()));
    if (command == "/retry") {
      options_.sampling.seed = options_.sampling.seed.value_or(0) + 1;
      return ask(std::move(earlier), last->content);
    }
    messages_ = std::move(earlier);
    note("The last question and its answer are taken back.");
  }

  std::vector<Token> encode_prompt(const Messages& messages) const {
    return engine_.tokenizer().encode_chat({.messages = messages, .add_generation_prompt = true});
  }

  // Offers to drop the oldest turns if the context is full. Returns false if the user declines.
  bool make_room(Messages& messages) {
    const auto used = [&] { return static_cast<int>(encode_prompt(messages).size()); };
    const int context = engine_.context();
    const int before = used();
    const int answer_room =
        std::min({options_.max_tokens.value_or(context), context / kAnswerRoomDivisor, kAnswerRoomTokens});
    if (before + answer_room < context) return true;

    // After a drop, the KV of all that is kept must be recomputed. Freeing half the context makes that rare.
    int dropped = 0;
    for (; used() > context / 2; ++dropped) {
      const auto first = std::ranges::find(messages, "user", &Message::role);
      const auto second = std::ranges::find(first + 1, messages.end(), "user", &Message::role);
      if (second == messages.end()) break;
      messages.erase(first, second);
    }
    // Dropping cannot help here. Either the prompt fits as it is, or generate() reports that it does not.
    if (dropped == 0 || used() >= context) return true;
    note(fmt::format("The context is full: the conversation has {} of {} tokens.", before, context));
    const std::string question =
        fmt::format("Drop the oldest {} turn{}? [y/N] ", dropped, dropped > 1 ? "s" : "");
    if (!lines_.is_terminal()) note(question);
    const std::string reply = lines_.read(question).value_or("");
    if (reply == "y" || reply == "Y" || reply == "yes") return true;
    note("Nothing is dropped, and the message is not sent. /save, /undo or /clear may help.");
    return false;
  }

  // The conversation changes only if an answer comes.
  void ask(Messages messages, const std::string& question) {
    messages.push_back({"user", question});
    if (!make_room(messages)) return;
    Progress progress;
    const InterruptWatch interrupt;
    std::size_t printed = 0;
    GenerateOptions options = options_;
    options.cancel = interrupt.token();
    options.on_prefill = [&](int done, int total) { progress.show("reading", done, total, "tokens"); };
    options.on_piece = [&](const Piece& piece) {
      print_answer(piece.text);
      printed += piece.text.size();
    };
    const Generation answer = engine_.generate(encode_prompt(messages), options);
    progress.clear();
    print_answer(answer.text.substr(printed) + "\n");
    if (answer.finish_reason == FinishReason::cancelled) note("Stopped.");
    if (answer.tokens.empty()) return;
    if (answer.finish_reason == FinishReason::length && std::ssize(answer.tokens) != options.max_tokens) {
      note("The context is full, so the answer is cut off. /retry or a new message can make room.");
    }
    note(summarise(answer));
    messages.push_back({"assistant", answer.text});
    messages_ = std::move(messages);
  }

  void save(const std::string& file) {
    save_conversation(file, messages_);
    Sequence sequence = engine_.sequence();
    std::vector<Token> tokens;
    if (!messages_.empty())
      tokens = engine_.tokenizer().encode_chat({.messages = messages_, .add_generation_prompt = false});
    tokens.resize(std::min<std::size_t>(tokens.size(), engine_.context()));
    sequence.append(tokens);
    sequence.save(file + ".kv");
    note(fmt::format("Saved {} messages to {}.", messages_.size(), file));
  }

  void load(const std::string& file) {
    messages_ = load_conversation(file);
    try {
      engine_.sequence().load(file + ".kv");  // Its pages outlive the sequence, as a cached prefix.
    } catch (const Error& error) {
      note(fmt::format("The conversation will be computed again: {}", error.what()));
    }
    note(fmt::format("Loaded {} messages from {}.", messages_.size(), file));
  }

  Engine engine_;  // Loads before lines_ takes over Ctrl-C, so that Ctrl-C can end a download.
  LineReader lines_;
  GenerateOptions options_;
  Messages messages_;
};

}  // namespace

void chat(const Arguments& arguments) { Conversation(arguments).run(); }

}  // namespace octavo::cli
