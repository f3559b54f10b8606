#include "stream.h"

#include <utility>

#include "conversions.h"

namespace octavo::python {

Stream::Stream(Generate generate, GenerateOptions options, OnEnd on_end) : on_end_(std::move(on_end)) {
  options.on_piece = [this](const Piece& piece) {
    const std::lock_guard guard(mutex_);
    pieces_.push_back({piece.token,
                       piece.logprob,
                       std::string(piece.text),
                       {piece.alternatives.begin(), piece.alternatives.end()}});
    changed_.notify_all();
  };
  thread_ = std::jthread(
      [this, generate = std::move(generate), options = std::move(options)](std::stop_token stop) mutable {
        options.cancel = std::move(stop);
        try {
          result_ = generate(options);
        } catch (...) {
          error_ = std::current_exception();
        }
        const std::lock_guard guard(mutex_);
        has_ended_ = true;
        changed_.notify_all();
      });
}

std::optional<OwnedPiece> Stream::next() {
  while (true) {
    {
      const nb::gil_scoped_release released;
      std::unique_lock guard(mutex_);
      changed_.wait_for(guard, kSignalCheckInterval, [this] { return has_ended_ || !pieces_.empty(); });
      if (!pieces_.empty()) {
        OwnedPiece piece = std::move(pieces_.front());
        pieces_.pop_front();
        ++taken_;
        return piece;
      }
      if (has_ended_) break;
    }
    if (PyErr_CheckSignals() == 0) continue;
    const nb::python_error interruption;
    close();
    throw nb::python_error(interruption);
  }
  close();
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  return std::nullopt;
}

void Stream::close() noexcept {
  std::jthread thread = std::move(thread_);
  if (!thread.joinable()) return;
  const nb::gil_scoped_release released;
  thread.request_stop();
  thread.join();
  const std::lock_guard guard(mutex_);
  pieces_.clear();
  if (on_end_) std::exchange(on_end_, {})(taken_);
}

const Generation& Stream::result() {
  while (next()) {
  }
  if (!result_) throw Error(Error::Kind::invalid_argument, "the stream has failed, so it has no result");
  return *result_;
}

}  // namespace octavo::python
