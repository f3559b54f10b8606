#include "sampling/answer_text.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::sampling {

AnswerText::AnswerText(std::vector<std::string> stops, std::size_t expected_bytes, Thinking thinking,
                       bool keeps_stop)
    : stops_(std::move(stops)), thinking_(std::move(thinking)), keeps_stop_(keeps_stop) {
  for (const std::string& stop : stops_) {
    if (stop.empty() || !base::is_utf8(stop)) {
      fail(ErrorKind::invalid_argument, "a stop string must be UTF-8 and not empty, unlike '{}'",
           base::printable(stop));
    }
    stop_.reserve(stop.size());
  }
  text_.reserve(expected_bytes);
}

// Where in the unsent text the stop string starts to count, or npos if it does not count yet.
std::size_t AnswerText::search_begin(const std::string& stop) const {
  if (thinking_.has_marker(stop)) return sendable_;
  return std::max(sendable_, thinking_.answer_begin().value_or(text_.npos));
}

bool AnswerText::cut_at_stop() {
  std::size_t stop_at = text_.npos;
  for (const std::string& stop : stops_) {
    if (const std::size_t at = text_.find(stop, search_begin(stop)); at < stop_at) {
      stop_at = at;
      stop_ = stop;
    }
  }
  if (stop_at == text_.npos) return false;
  text_.resize(stop_at + (keeps_stop_ ? stop_.size() : 0));
  stream_ = {};
  sendable_ = text_.size();
  return true;
}

bool AnswerText::add(std::string_view bytes) {
  stream_.push(bytes, text_);
  thinking_.read(text_, /*is_final=*/false);
  if (cut_at_stop()) return true;
  // If this text is no thinking after all, a stop string may lie anywhere in it.
  if (thinking_.is_undecided() && !stops_.empty()) return false;
  const auto may_begin_here = [&](const std::string& stop) {
    return search_begin(stop) == sendable_ && stop.starts_with(std::string_view(text_).substr(sendable_));
  };
  while (sendable_ < text_.size() && std::ranges::none_of(stops_, may_begin_here)) ++sendable_;
  return false;
}

void AnswerText::finish() {
  if (stop_.empty() && thinking_.is_undecided()) {
    thinking_.read(text_, /*is_final=*/true);
    cut_at_stop();
  }
  stream_.finish(text_);
  sendable_ = text_.size();
}

}  // namespace octavo::sampling
