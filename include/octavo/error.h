#pragma once

#include <stdexcept>
#include <string>

namespace octavo {

// What Octavo throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid_argument,  // an option or argument that no model could take
    invalid_input,     // an empty prompt, text that is not Unicode, a chat that the template refuses
    context_exceeded,  // more tokens than the context holds
    bad_file,          // damaged, or in a form that Octavo does not support
    io,                // a missing file, a full disk
    network,
    out_of_memory,
    internal,
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace octavo
