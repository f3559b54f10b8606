#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "octavo/engine.h"

namespace octavo::python {

// A Piece that owns its parts.
struct OwnedPiece {
  Token token;
  float logprob;
  std::string text;
  std::vector<Alternative> alternatives;
};

// An answer as an iterator. A thread of its own runs the request, and needs no GIL for that. The calls are
// made with the GIL held.
class Stream {
 public:
  using Generate = std::function<Generation(const GenerateOptions&)>;
  using OnEnd = std::function<void(int taken)>;  // told how many pieces were taken, when the thread has ended

  Stream(Generate generate, GenerateOptions options, OnEnd on_end = {});
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { close(); }

  std::optional<OwnedPiece> next();  // nothing at the end
  void close() noexcept;
  const Generation& result();  // takes all the pieces that are left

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
