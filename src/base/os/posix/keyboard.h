#pragma once

#include "base/os/descriptor.h"

namespace octavo::base {

// Reads single characters from the terminal on standard input, for a line editor.
class Keyboard {
 public:
  enum class Event { key, end_of_input, interrupt, error };

  // Sets the process's LC_CTYPE to the user's locale, or to UTF-8 if that has only single-byte characters.
  Keyboard();

  // Call hold_interrupts first. Ctrl-C then gets through only while this waits, so none is lost while the
  // editor handles a key.
  Event read(wchar_t& key) const;

 private:
  Descriptor terminal_;
};

}  // namespace octavo::base
