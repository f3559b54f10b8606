#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <chrono>
#include <vector>

#include "octavo/engine.h"

// Converts Python's arguments for the C++ API, and its floats for NumPy. Every function needs the GIL.
namespace octavo::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::numpy, float>;

// A long call looks for Ctrl-C this often. Taking the GIL at every step would be slow beside a busy thread.
inline constexpr std::chrono::milliseconds kSignalCheckInterval{50};

// The product of `shape` must be the number of values.
Array to_array(std::vector<float> values, std::initializer_list<std::size_t> shape);

std::string to_path(nb::handle path);

// Adds callbacks that look for Ctrl-C between steps and during downloads, and that pass warnings to Python.
Options to_options(const nb::kwargs& given);

// Each option's keys and help, for a docstring.
std::string describe_options();

// If `prompt` is a list of messages, the thinking markers default to <think> and </think>.
GenerateOptions to_generate_options(const nb::kwargs& given, nb::handle prompt = nb::none());

// Messages and tools are dictionaries in OpenAI's form.
Chat to_chat(const nb::iterable& messages, nb::handle tools, bool add_generation_prompt,
             const nb::kwargs& variables);

// A prompt is plain text, a list of messages for the chat template, or token ids. The messages' pictures go
// into `options`.
std::vector<Token> to_prompt(nb::handle prompt, const Tokenizer& tokenizer,
                             GenerateOptions* options = nullptr);

}  // namespace octavo::python
