#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <variant>

#include "ownership.h"

namespace octavo::python {

// These are copies of a Piece and a ChatEvent that outlive the callback.
struct OwnedPiece {
  explicit OwnedPiece(const Piece& piece)
      : token(piece.token),
        logprob(piece.logprob),
        text(piece.text),
        alternatives(piece.alternatives.begin(), piece.alternatives.end()) {}

  Token token;
  float logprob;
  std::string text;
  std::vector<Alternative> alternatives;
};

struct OwnedEvent {
  explicit OwnedEvent(const ChatEvent& event)
      : kind(event.kind),
        text(event.text),
        call(event.call != nullptr ? std::optional(*event.call) : std::nullopt) {}

  ChatEvent::Kind kind;
  std::string text;
  std::optional<ToolCall> call;
};

// An iterator over an answer's pieces or events. The request runs on a thread of its own, without the GIL.
// The caller of any method must hold the GIL.
class Stream {
 public:
  using Item = std::variant<OwnedPiece, OwnedEvent>;
  using Push = std::function<void(Item)>;
  using Run = std::function<Reply(const Push&)>;
  // Called after the thread has ended, with the number of items that next() returned.
  using OnEnd = std::function<void(int taken)>;

  // `stop` must end `run`.
  Stream(Run run, std::shared_ptr<LinkedStop> stop, OnEnd on_end = {});
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close(); }

  // Whether next() would return at once. If not, it first waits a short while for that, if it `may_wait`.
  bool is_ready(bool may_wait);

  std::optional<Item> next();  // Returns nothing after the last.
  void cancel() { stop_->source.request_stop(); }
  void close() noexcept;
  const Reply& result();  // Waits for the end, and counts the remaining items as taken.

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool has_ended_ = false;
  std::optional<Reply> result_;
  std::exception_ptr error_;
  int taken_ = 0;
  std::shared_ptr<LinkedStop> stop_;
  OnEnd on_end_;
  std::jthread thread_;
};

// A raw answer is all content.
Reply reply_of(Generation answer);

}  // namespace octavo::python
