#include "sampling/thinking.h"

#include <algorithm>
#include <utility>

#include "base/blanks.h"
#include "base/fail.h"

namespace octavo::sampling {

Thinking::Thinking(std::string start, std::string end, bool has_begun)
    : start_(std::move(start)), end_(std::move(end)) {
  if (!start_.empty() && end_.empty())
    fail(ErrorKind::invalid_argument, "thinking_start is given without thinking_end; give both, or neither");
  if (!end_.empty()) state_ = has_begun || start_.empty() ? State::thinking : State::undecided;
}

void Thinking::read(std::string_view text, bool is_final) {
  if (state_ == State::undecided) {
    position_ = base::skip_blanks(text, position_);
    const std::string_view rest = text.substr(position_);
    const std::string_view marker = std::string_view(start_).substr(base::skip_blanks(start_));
    if (rest.starts_with(marker)) {
      state_ = State::thinking;
      position_ += marker.size();
    } else if (is_final || !marker.starts_with(rest)) {
      state_ = State::answering;
      position_ = 0;
    }
  }
  if (state_ == State::thinking) {
    if (const std::size_t at = text.find(end_, position_); at != text.npos) {
      state_ = State::after_marker;
      position_ = at + end_.size();
    } else if (text.size() > position_ + end_.size()) {
      position_ = text.size() - end_.size();
    }
  }
  if (state_ == State::after_marker) {
    position_ = base::skip_blanks(text, position_);
    if (position_ < text.size()) state_ = State::answering;
  }
}

std::optional<std::size_t> Thinking::answer_begin() const {
  return state_ == State::answering ? std::optional(position_) : std::nullopt;
}

bool Thinking::has_marker(std::string_view text) const {
  return !end_.empty() &&
         ((!start_.empty() && text.find(start_) != text.npos) || text.find(end_) != text.npos);
}

}  // namespace octavo::sampling
