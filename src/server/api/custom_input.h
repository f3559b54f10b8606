#pragma once

#include <string>
#include <string_view>

namespace octavo::server::api {

// A custom tool takes free text, but a model can only call functions. So it writes {"input": TEXT}, and this
// reads TEXT out of those arguments while they grow.
class CustomInput {
 public:
  static constexpr const char* kKey = "input";

  // Each takes all the arguments so far, and returns the text that has not been returned before.
  std::string new_text(std::string_view arguments);
  std::string last_text(std::string_view arguments) const;

 private:
  enum class State { before, inside, after, other_form };

  void read_opening(std::string_view arguments);

  State state_ = State::before;
  std::size_t read_ = 0;  // Bytes of the arguments.
};

}  // namespace octavo::server::api
