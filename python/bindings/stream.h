#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "octavo/engine.h"

namespace octavo::python {

// A copy of a Piece that outlives the callback.
struct OwnedPiece {
  Token token;
  float logprob;
  std::string text;
  std::vector<Alternative> alternatives;
};

// An iterator over an answer's tokens. The request runs on a thread of its own, without the GIL. The caller
// of any method must hold the GIL.
class Stream {
 public:
  using Generate = std::function<Generation(const GenerateOptions&)>;
  // Called after the thread has ended, with the number of pieces that next() returned.
  using OnEnd = std::function<void(int taken)>;

  Stream(Generate generate, GenerateOptions options, OnEnd on_end = {});
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close(); }

  std::optional<OwnedPiece> next();  // Returns nothing after the last piece.
  void close() noexcept;
  const Generation& result();  // Waits for the end, and counts the remaining pieces as taken.

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<OwnedPiece> pieces_;
  bool has_ended_ = false;
  std::optional<Generation> result_;
  std::exception_ptr error_;
  int taken_ = 0;
  OnEnd on_end_;
  std::jthread thread_;
};

}  // namespace octavo::python
