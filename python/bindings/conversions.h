#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "octavo/conversation.h"

// Converts values between Python and the C++ API. Every function needs the GIL.
namespace octavo::python {

namespace nb = nanobind;
using namespace nb::literals;

using Array = nb::ndarray<nb::numpy, float>;
using Tokens = std::vector<Token>;
using Released = nb::call_guard<nb::gil_scoped_release>;

template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// It raises a TypeError that says what `name` must be.
template <class T>
T as(nb::handle value, const std::string& name, const char* expected) {
  T result{};
  if (!nb::try_cast(value, result)) throw nb::type_error((name + " must be " + expected).c_str());
  return result;
}

std::string as_text(nb::handle value, const std::string& name);
std::string as_json(nb::handle value);  // A string is JSON already.
std::string to_path(nb::handle path);

// The product of `shape` must be the number of values.
Array to_array(std::vector<float> values, std::initializer_list<std::size_t> shape);

// A picture is a path, the bytes of a file, a data URL, or a Pillow image.
Picture to_picture(nb::handle given);

// Messages, calls and tools are dictionaries in OpenAI's form. A message's pictures go into `chat`.
bool is_chat(nb::handle prompt);
Message to_message(nb::handle given, Chat& chat);
Chat to_chat(nb::handle messages, nb::handle tools, nb::handle variables);
nb::dict to_dictionary(const ToolCall& call);
nb::dict to_dictionary(const Message& message, const Chat& chat = {});

// A prompt is plain text, a list of messages for the chat template, or token ids.
Tokens to_tokens(nb::handle prompt, const Tokenizer& tokenizer);

}  // namespace octavo::python
