#pragma once

#include <deque>

#include "text/jinja/value.h"

namespace octavo::jinja {

// What raise_exception throws: the template works, and does not take this chat.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The functions that every template may call. The namespaces that it makes go into `spaces`.
Entries make_globals(std::deque<Namespace>& spaces);

}  // namespace octavo::jinja
