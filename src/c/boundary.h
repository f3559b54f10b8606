#pragma once

#include <cstdlib>
#include <cstring>
#include <mutex>

#include "base/fail.h"
#include "base/once.h"
#include "octavo/c.h"
#include "octavo/conversation.h"

// What every function of the C API needs: its handles, checks of its arguments, and a barrier for exceptions.

// NOLINTBEGIN(readability-identifier-naming): C names these.
struct octavo_cancel {
  std::stop_source source;
};

struct octavo_engine {
  octavo::Engine engine;
};

struct octavo_tokenizer {
  octavo::Tokenizer tokenizer;
  mutable octavo::base::Once names_made;
  mutable std::vector<std::string> names;
};
// NOLINTEND(readability-identifier-naming)

namespace octavo::c {

octavo_error* error_of_current_exception() noexcept;

template <class Work>
octavo_error* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return error_of_current_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorKind::invalid_argument, "`{}` is NULL; give it", name);
  return *pointer;
}

inline std::string required_text(const char* text, const char* name) { return &required(text, name); }

template <class T>
std::span<const T> required_array(const T* items, std::size_t count, const char* name) {
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

// Stores what `make` returns. The place is checked first, so that no work is done or lost for want of it.
template <class T, class Make>
octavo_error* returning(T* place, const char* name, const Make& make) noexcept {
  return guarded([&] {
    T& checked = required(place, name);
    checked = make();
  });
}

// The same for a span, whose size goes to `count`.
template <class T, class Make>
octavo_error* returning_view(T** place, const char* name, std::size_t* count, const Make& make) noexcept {
  return returning(place, name, [&] {
    std::size_t& size = required(count, "count");
    const std::span<T> view = make();
    size = view.size();
    return view.data();
  });
}

// Copies a struct of options from a program that may have been built for an earlier or a later version.
template <class Struct>
Struct read_struct(const Struct* given) {
  constexpr std::size_t kMaxSize = 4096;
  Struct own{};
  if (given == nullptr) return own;
  const std::size_t size = given->size;
  if (size < sizeof(size) || size > kMaxSize || size % alignof(Struct) != 0)
    fail(ErrorKind::invalid_argument, "the options' size is {}; set it to the size of their struct", size);
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  for (std::size_t at = sizeof(Struct); at < size; ++at) {
    if (bytes[at] != 0)
      fail(ErrorKind::invalid_argument, "the options set a field of a later version; update Octavo");
  }
  std::memcpy(&own, bytes, std::min(size, sizeof(Struct)));
  return own;
}

// For octavo_free. A zero follows the items.
template <class T>
T* copy_for_caller(std::span<const T> items) {
  T* copy = static_cast<T*>(std::calloc(items.size() + 1, sizeof(T)));
  if (copy == nullptr) throw std::bad_alloc();
  std::copy(items.begin(), items.end(), copy);
  return copy;
}

}  // namespace octavo::c
