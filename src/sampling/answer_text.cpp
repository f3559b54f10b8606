#include "sampling/answer_text.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::sampling {

AnswerText::AnswerText(std::vector<std::string> stops, std::size_t expected_bytes)
    : stops_(std::move(stops)) {
  for (const std::string& stop : stops_) {
    if (stop.empty() || !base::is_utf8(stop)) {
      fail(ErrorKind::invalid_argument, "a stop string must be UTF-8 and not empty, unlike '{}'",
           base::printable(stop));
    }
  }
  text_.reserve(expected_bytes);
}

bool AnswerText::add(std::string_view bytes) {
  stream_.push(bytes, text_);
  std::size_t stop_at = text_.npos;
  for (const std::string& stop : stops_) {
    if (const std::size_t at = text_.find(stop, sendable_); at < stop_at) {
      stop_at = at;
      stop_ = stop;
    }
  }
  if (stop_at != text_.npos) {
    text_.resize(stop_at);
    stream_ = {};
    sendable_ = stop_at;
    return true;
  }
  const auto may_begin_here = [&](const std::string& stop) {
    return stop.starts_with(std::string_view(text_).substr(sendable_));
  };
  while (sendable_ < text_.size() && std::ranges::none_of(stops_, may_begin_here)) ++sendable_;
  return false;
}

void AnswerText::finish() {
  stream_.finish(text_);
  sendable_ = text_.size();
}

}  // namespace octavo::sampling
