#pragma once

#include <stdexcept>
#include <string>

namespace octavo {

// What Octavo throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    invalid_argument,  // An option or argument that no model could take.
    invalid_input,     // Such as an empty prompt, invalid Unicode, or a chat that the template refuses.
    context_exceeded,  // More tokens than the context holds.
    bad_file,          // A file is damaged, or in a form that Octavo does not support.
    io,                // Such as a missing file or a full disk.
    network,
    out_of_memory,
    internal,
    cancelled,  // A stop request ended a load or a warm-up.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace octavo
