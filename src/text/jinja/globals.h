#pragma once

#include <deque>

#include "text/jinja/value.h"

namespace octavo::jinja {

// Thrown by a template's raise_exception(): the template is sound, but rejects this chat.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Returns the functions that every template may call. `namespaces` owns the objects that namespace() creates.
Entries make_globals(std::deque<Namespace>& namespaces);

}  // namespace octavo::jinja
