#include "stream.h"

#include <utility>

#include "keywords.h"

namespace octavo::python {

Stream::Stream(Run run, std::shared_ptr<LinkedStop> stop, OnEnd on_end)
    : stop_(std::move(stop)), on_end_(std::move(on_end)) {
  thread_ = std::jthread([this, run = std::move(run)]() mutable {
    try {
      result_ = std::exchange(run, nullptr)([this](Item item) {
        const std::lock_guard guard(mutex_);
        items_.push_back(std::move(item));
        changed_.notify_all();
      });
    } catch (...) {
      error_ = std::current_exception();
    }
    const std::lock_guard guard(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  });
}

bool Stream::is_ready(bool may_wait) {
  const auto has_news = [this] { return has_ended_ || !items_.empty(); };
  if (const std::lock_guard guard(mutex_); has_news() || !may_wait) return has_news();
  const nb::gil_scoped_release released;
  std::unique_lock guard(mutex_);
  return changed_.wait_for(guard, kSignalCheckInterval, has_news);
}

std::optional<Stream::Item> Stream::next() {
  while (true) {
    if (is_ready(/*may_wait=*/true)) {
      const std::lock_guard guard(mutex_);
      if (!items_.empty()) {
        Item item = std::move(items_.front());
        items_.pop_front();
        ++taken_;
        return item;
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
  cancel();
  const nb::gil_scoped_release released;
  thread.join();
  const int taken = [this] {
    const std::lock_guard guard(mutex_);
    items_.clear();
    return taken_;
  }();
  if (on_end_) std::exchange(on_end_, {})(taken);
}

const Reply& Stream::result() {
  while (next()) {
  }
  if (!result_) throw Error(Error::Kind::invalid_argument, "the stream has failed, so it has no result");
  return *result_;
}

Reply reply_of(Generation answer) {
  Message message{"assistant", answer.text};
  return {std::move(message), std::move(answer)};
}

}  // namespace octavo::python
