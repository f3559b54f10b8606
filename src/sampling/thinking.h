#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace octavo::sampling {

// Follows a model's text as it grows, to find where the thinking ends and the answer proper begins.
class Thinking {
 public:
  Thinking() = default;  // For a model that does not think.

  // `has_begun` says that the prompt ends with the `start` marker.
  Thinking(std::string start, std::string end, bool has_begun);

  // `text` is all that has been written. `is_final` says that no more will come.
  void read(std::string_view text, bool is_final);

  // True while the text so far could still turn out to be the start marker.
  bool is_undecided() const { return state_ == State::undecided; }

  bool is_thinking() const { return state_ == State::thinking; }

  // The offset of the answer proper: after the end marker and the white space that follows it.
  std::optional<std::size_t> answer_begin() const;

  bool has_marker(std::string_view text) const;

 private:
  enum class State { undecided, thinking, after_marker, answering };

  std::string start_, end_;
  State state_ = State::answering;
  std::size_t position_ = 0;  // The text before it needs no second look.
};

}  // namespace octavo::sampling
