#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <vector>

#include "octavo/engine.h"

// Python's arguments as the API's, and the API's floats as NumPy's. All of it needs the GIL.
namespace octavo::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::numpy, float>;

// An extent of 0 in `shape` may only come with no values.
Array to_array(std::vector<float> values, std::initializer_list<std::size_t> shape);

std::string to_path(nb::handle path);

// Calls with these options notice Ctrl-C between their steps, and while they download.
Options to_options(const nb::kwargs& given);

GenerateOptions to_generate_options(const nb::kwargs& given);

// Messages and tools are dictionaries in OpenAI's form.
Chat to_chat(const nb::iterable& messages, nb::handle tools, bool add_generation_prompt,
             const nb::kwargs& variables);

// A string as it is, a list of messages through the chat template, or token ids.
std::vector<Token> to_prompt(nb::handle prompt, const Tokenizer& tokenizer);

}  // namespace octavo::python
