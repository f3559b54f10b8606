#include <algorithm>

#include "base/fail.h"
#include "base/os/user_path.h"
#include "base/text_file.h"
#include "cli/answer_printer.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/saved_chats.h"
#include "cli/terminal.h"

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

class TerminalChat {
 public:
  explicit TerminalChat(const Arguments& arguments)
      : engine_(load_engine(arguments)),
        options_{arguments.generate, arguments.thinking.is_enabled},
        hides_thinking_(arguments.thinking.is_hidden) {
    options_.generate.thinking_budget = arguments.thinking.budget;
    check_options(options_);
    if (arguments.system) conversation_.chat().messages.push_back({"system", *arguments.system});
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
          ask(conversation_.fork(),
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
  void check_options(const ReplyOptions& options) const { conversation_.measure({{"user", "Hi"}}, options); }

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
    if (command == "/load") return saved_.load(base::expand_path(file), conversation_);
    if (takes_file) {
      using OtherChat = SavedChats::OtherChat;
      return saved_.save(base::expand_path(file), conversation_,
                         command == "/save!" ? OtherChat::replace : OtherChat::keep);
    }
    if (command == "/think") return set_thinking(file);
    if (line == "/help") return note(kHelp);
    if (command == "/clear" && file.empty()) {
      conversation_.rewind(0);
      saved_.begin_another_conversation();
      return note("The conversation is cleared.");
    }
    if ((command != "/undo" && command != "/retry") || !file.empty()) {
      fail(ErrorKind::invalid_input, "there is no command '{}'; /help lists them", base::printable(line));
    }
    if (conversation_.turns() == 0)
      fail(ErrorKind::invalid_input, "there is no question to {} yet", command.substr(1));
    Conversation earlier = conversation_.fork();
    earlier.rewind(earlier.turns() - 1);
    if (command == "/retry") {
      if (auto& seed = options_.generate.sampling.seed) ++*seed;  // Without one, each answer draws its own.
      const Message& question = conversation_.chat().messages[earlier.chat().messages.size()];
      return ask(std::move(earlier), question.content);
    }
    conversation_ = std::move(earlier);
    note("The last question and its answer are taken back.");
  }

  void set_thinking(const std::string& how) {
    if (how == "hide" || how == "show") {
      hides_thinking_ = how == "hide";
      return;
    }
    if (how != "on" && how != "off" && how != "auto")
      fail(ErrorKind::invalid_input, "/think takes on, off, auto, hide or show");
    const std::optional<bool> thinking = how == "auto" ? std::nullopt : std::optional(how == "on");
    check_options({.thinking = thinking});
    options_.thinking = thinking;
  }

  // If the context is full, it asks whether the oldest turns may be dropped.
  bool may_go_on(const Conversation::Room& room) {
    if (room.turns_to_drop == 0) return true;
    note(fmt::format("The context is full: the conversation has {} of {} tokens.", room.tokens,
                     room.limit < engine_.context() - 1 ? room.limit : engine_.context()));
    const std::string question = fmt::format("Drop the oldest {} turn{}? [y/N] ", room.turns_to_drop,
                                             room.turns_to_drop > 1 ? "s" : "");
    if (!lines_.is_terminal()) note(question);
    const std::string reply = lines_.read(question).value_or("");
    if (reply == "y" || reply == "Y" || reply == "yes") return true;
    note("Nothing is dropped, and the message is not sent. /save, /undo or /clear may help.");
    return false;
  }

  // `branch` becomes the conversation only if an answer comes.
  void ask(Conversation branch, const std::string& question) {
    if (!may_go_on(branch.measure({{"user", question}}, options_))) return;
    Progress progress;
    const InterruptWatch interrupt;
    AnswerPrinter printer(hides_thinking_);
    ReplyOptions options = options_;
    options.generate.cancel = interrupt.token();
    options.generate.on_prefill = [&](int done, int total) {
      progress.show("reading", done, total, "tokens");
    };
    options.generate.on_piece = [&](const Piece& piece) { printer.push_text(piece.text); };
    options.on_event = [&](const ChatEvent& event) { printer.push_event(event); };
    const Generation answer = branch.send(question, options).generation;
    progress.clear();
    printer.finish(answer);
    if (answer.finish_reason == FinishReason::cancelled) note("Stopped.");
    if (answer.tokens.empty()) return;
    if (has_filled_context(engine_, options.generate, answer)) {
      note("The context is full, so the answer is cut off. /retry or a new message can make room.");
    }
    note(summarise(answer));
    conversation_ = std::move(branch);
  }

  Engine engine_;  // Loads before lines_ takes over Ctrl-C, so that Ctrl-C can end a download.
  Conversation conversation_{engine_, {}, {Overflow::drop_oldest}};
  LineReader lines_;
  SavedChats saved_;
  ReplyOptions options_;
  bool hides_thinking_;
};

}  // namespace

void chat(const Arguments& arguments) { TerminalChat(arguments).run(); }

}  // namespace octavo::cli
