#include <algorithm>

#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "cli/answer_printer.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/markers.h"
#include "cli/saved_chats.h"
#include "cli/terminal.h"
#include "formats/json.h"

namespace octavo::cli {
namespace {

constexpr std::string_view kHelp =
    "/undo       take back the last question and its answer\n"
    "/retry      answer the last question again, with another seed\n"
    "/save FILE  save the conversation, and its cache as FILE.kv; /save! also replaces another chat\n"
    "/load FILE  go on with a saved conversation\n"
    "/think HOW  set the thinking: on, off, auto, hide or show\n"
    "/clear      start again\n"
    "/exit       leave, as Ctrl-D does\n"
    "End a line with \\ to go on in the next. Start with // to send a leading /. Ctrl-C stops an answer.";

// A turn needs room for its answer: this many tokens, or this fraction of a small context.
constexpr int kAnswerRoomTokens = 64;
constexpr int kAnswerRoomDivisor = 8;

// On OpenVINO, max_prompt_len and min_response_len can keep a prompt well short of the context.
int longest_prompt(const Engine& engine) {
  const formats::Json cache = formats::parse_json(engine.info(), "info").at("cache");
  return std::min(engine.context() - cache.value("min_response_len", 1),
                  cache.value("max_prompt_len", engine.context()));
}

class Conversation {
 public:
  explicit Conversation(const Arguments& arguments)
      : engine_(load_engine(arguments)), options_(arguments.generate), thinking_(arguments.thinking) {
    if (!engine_.tokenizer().has_chat_template()) {
      fail(ErrorKind::invalid_input,
           "the model has no chat template; give one with --chat-template-file, or use run --raw");
    }
    set_markers(traits_, /*has_tools=*/false, thinking_, options_);
    if (arguments.system) messages_.push_back({"system", *arguments.system});
  }

  void run() {
    if (lines_.is_terminal()) note("Type a message, or /help. Ctrl-D leaves.");
    while (const std::optional<std::string> line = read_message()) {
      if (*line == "/exit" || *line == "/quit") return;
      try {
        // Pasted code may start with a slash.
        const bool is_one_line = line->find('\n') == line->npos;
        if (is_one_line && line->starts_with('/') && !line->starts_with("//")) {
          run_command(*line);
        } else if (line->find_first_not_of(" \t\n") != line->npos) {
          ask(messages_,
              base::decode_text(line->substr(is_one_line && line->starts_with("//") ? 1 : 0), "the message"));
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
    const bool takes_file = command == "/save" || command == "/save!" || command == "/load";
    if (takes_file && file.empty())
      fail(ErrorKind::invalid_input, "{0} needs a file, as in: {0} chat.json", command);
    if (command == "/load") {
      messages_ = saved_.load(base::expand_path(file));
      return;
    }
    if (takes_file) {
      using OtherChat = SavedChats::OtherChat;
      return saved_.save(base::expand_path(file), messages_,
                         command == "/save!" ? OtherChat::replace : OtherChat::keep);
    }
    if (command == "/think") return set_thinking(file);
    if (line == "/help") return note(kHelp);
    if (command == "/clear" && file.empty()) {
      messages_.erase(std::ranges::find(messages_, "user", &Message::role), messages_.end());
      saved_.begin_another_conversation();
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
      if (options_.sampling.seed) ++*options_.sampling.seed;  // Without one, each answer draws its own.
      return ask(std::move(earlier), last->content);
    }
    messages_ = std::move(earlier);
    note("The last question and its answer are taken back.");
  }

  void set_thinking(const std::string& how) {
    reply::ThinkingRequest thinking = thinking_;
    if (how == "hide" || how == "show") {
      thinking.is_hidden = how == "hide";
    } else if (how == "on" || how == "off" || how == "auto") {
      thinking.is_enabled = how == "auto" ? std::nullopt : std::optional(how == "on");
    } else {
      fail(ErrorKind::invalid_input, "/think takes on, off, auto, hide or show");
    }
    set_markers(traits_, /*has_tools=*/false, thinking, options_);
    thinking_ = thinking;
  }

  std::vector<Token> encode_prompt(const Messages& messages) const {
    return engine_.tokenizer().encode_chat(
        {.messages = messages, .template_variables = thinking_variables(thinking_)});
  }

  // Offers to drop the oldest turns if the context is full. Returns false if the user declines.
  bool make_room(Messages& messages) {
    const auto used = [&] { return static_cast<int>(encode_prompt(messages).size()); };
    const int context = engine_.context();
    const int before = used();
    const int answer_room =
        std::min({options_.max_tokens.value_or(context), context / kAnswerRoomDivisor, kAnswerRoomTokens});
    const int limit = longest_prompt(engine_);
    if (before <= limit && before + answer_room < context) return true;

    // After a drop, the KV of all that is kept must be recomputed. Freeing half the room makes that rare.
    int dropped = 0;
    for (; used() > (limit + 1) / 2; ++dropped) {
      const auto first = std::ranges::find(messages, "user", &Message::role);
      const auto second = std::ranges::find(first + 1, messages.end(), "user", &Message::role);
      if (second == messages.end()) break;
      messages.erase(first, second);
    }
    // Dropping cannot help here. Either the prompt fits as it is, or generate() reports that it does not.
    if (dropped == 0 || used() > limit) return true;
    note(fmt::format("The context is full: the conversation has {} of {} tokens.", before,
                     limit < context - 1 ? limit : context));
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
    const std::vector<Token> prompt = encode_prompt(messages);
    AnswerPrinter printer(thinking_syntax(traits_, engine_.tokenizer(), prompt), thinking_.is_hidden);
    std::size_t printed = 0;
    GenerateOptions options = options_;
    options.cancel = interrupt.token();
    options.on_prefill = [&](int done, int total) { progress.show("reading", done, total, "tokens"); };
    options.on_piece = [&](const Piece& piece) {
      printer.push(piece.text);
      printed += piece.text.size();
    };
    const Generation answer = engine_.generate(prompt, options);
    progress.clear();
    printer.push(answer.text.substr(printed));
    printer.finish();
    if (answer.finish_reason == FinishReason::cancelled) note("Stopped.");
    if (answer.tokens.empty()) return;
    if (has_filled_context(engine_, options, answer)) {
      note("The context is full, so the answer is cut off. /retry or a new message can make room.");
    }
    note(summarise(answer));
    messages.push_back({"assistant", answer.text});
    messages_ = std::move(messages);
  }

  Engine engine_;  // Loads before lines_ takes over Ctrl-C, so that Ctrl-C can end a download.
  LineReader lines_;
  SavedChats saved_{engine_};
  reply::TemplateTraits traits_ = template_traits(engine_.tokenizer());
  GenerateOptions options_;
  reply::ThinkingRequest thinking_;
  Messages messages_;
};

}  // namespace

void chat(const Arguments& arguments) { Conversation(arguments).run(); }

}  // namespace octavo::cli
