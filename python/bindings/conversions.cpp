#include "conversions.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/clock.h"
#include "base/nearest.h"

namespace octavo::python {
namespace {

constexpr double kSignalCheckMs = 50;  // taking the GIL at every step would slow it beside a busy thread

template <class T>
T as(nb::handle value, const std::string& name, const char* expected) {
  T result{};
  if (!nb::try_cast(value, result)) throw nb::type_error((name + " must be " + expected).c_str());
  return result;
}

std::string as_text(nb::handle value, const std::string& name) {
  return as<std::string>(value, name, "a string of valid Unicode");
}

std::string as_json(nb::handle value) {
  return as_text(
      nb::isinstance<nb::str>(value) ? nb::borrow(value) : nb::module_::import_("json").attr("dumps")(value),
      "JSON");
}

// Only the main thread gets signals.
std::function<void()> signal_check() {
  const auto main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  return [main_thread, last = std::make_shared<base::Clock::time_point>()] {
    if (PyThread_get_thread_ident() != main_thread || base::milliseconds_since(*last) < kSignalCheckMs)
      return;
    *last = base::Clock::now();
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
}

void add_options(const nb::dict& given, const std::string& prefix, Options& options) {
  for (const auto [key, value] : given) {
    const std::string name = prefix + as_text(key, "an option's name");
    if (nb::isinstance<nb::dict>(value) && prefix.empty()) {
      add_options(nb::borrow<nb::dict>(value), name + ".", options);
    } else if (!value.is_none()) {
      options.values[name] = to_path(nb::str(value));
    }
  }
}

nb::object member(nb::handle object, const char* key) {
  if (!nb::isinstance<nb::dict>(object)) throw nb::type_error("a message and its parts must be dictionaries");
  return nb::borrow<nb::dict>(object).get(key, nb::none());
}

std::string text_member(nb::handle object, const char* key) {
  const nb::object value = member(object, key);
  return value.is_none() ? "" : as_text(value, std::string("a message's ") + key);
}

Message to_message(nb::handle given) {
  Message message{as_text(member(given, "role"), "a message's role"),
                  "",
                  text_member(given, "reasoning_content"),
                  {},
                  text_member(given, "tool_call_id"),
                  text_member(given, "name")};
  if (const nb::object parts = member(given, "content"); nb::isinstance<nb::list>(parts)) {
    for (const nb::handle part : parts) message.content += as_text(member(part, "text"), "a part's text");
  } else {
    message.content = text_member(given, "content");
  }
  if (const nb::object calls = member(given, "tool_calls"); !calls.is_none()) {
    for (const nb::handle call : calls) {
      const nb::object function = member(call, "function");
      message.tool_calls.push_back(
          {text_member(call, "id"), text_member(function, "name"), as_json(member(function, "arguments"))});
    }
  }
  return message;
}

}  // namespace

Array to_array(std::vector<float> values, std::initializer_list<std::size_t> shape) {
  auto owned = std::make_unique<std::vector<float>>(std::move(values));
  const nb::capsule owner(owned.get(),
                          [](void* vector) noexcept { delete static_cast<std::vector<float>*>(vector); });
  return {owned.release()->data(), shape, owner};
}

std::string to_path(nb::handle path) {
  const auto bytes = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(bytes.c_str(), bytes.size());
  if (text.find('\0') != text.npos) throw nb::value_error("a path or an option holds a NUL");
  return text;
}

Options to_options(const nb::kwargs& given) {
  Options options;
  add_options(given, "", options);
  options.between_steps = signal_check();
  options.on_download = [check = options.between_steps](const DownloadProgress&) { check(); };
  options.on_warning = [](const std::string& text) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", text.c_str()) != 0) PyErr_WriteUnraisable(nullptr);
  };
  return options;
}

GenerateOptions to_generate_options(const nb::kwargs& given) {
  GenerateOptions options;
  std::vector<std::string_view> known;
  const auto value_of = [&](const char* name) {
    return given.get(known.emplace_back(name).data(), nb::none());
  };
  const auto take = [&]<class T>(const char* name, auto& target, T /*type*/, const char* expected) {
    if (const nb::object value = value_of(name); !value.is_none()) target = as<T>(value, name, expected);
  };
  Sampling& sampling = options.sampling;
  for (const auto& [name, target] : {std::pair("temperature", &sampling.temperature),
                                     {"top_p", &sampling.top_p},
                                     {"min_p", &sampling.min_p},
                                     {"repetition_penalty", &sampling.repetition_penalty},
                                     {"presence_penalty", &sampling.presence_penalty},
                                     {"frequency_penalty", &sampling.frequency_penalty}})
    take(name, *target, 0.0F, "a number");
  take("top_k", sampling.top_k, 0, "a whole number");
  take("seed", sampling.seed, std::uint64_t{}, "a whole number from 0 to 2**64 - 1");
  take("max_tokens", options.max_tokens, 0, "a whole number");
  take("top_logprobs", options.top_logprobs, 0, "a whole number");
  take("ignore_end_tokens", options.ignore_end_tokens, false, "True or False");
  take("dense", options.dense, false, "True or False");
  take("logit_bias", options.logit_bias, std::map<Token, float>(), "a dictionary from token ids to numbers");
  take("cache_salt", options.cache_salt, std::string(), "a string");
  if (const nb::object stop = value_of("stop"); nb::isinstance<nb::str>(stop))
    options.stop = {as_text(stop, "stop")};
  if (options.stop.empty())
    take("stop", options.stop, std::vector<std::string>(), "a string or a list of strings");
  if (const nb::object schema = value_of("json_schema"); !schema.is_none())
    options.json_schema = as_json(schema);
  for (const auto entry : given) {
    const std::string name = as_text(entry.first, "a keyword");
    if (std::ranges::count(known, name) == 0)
      throw nb::type_error(
          ("'" + name + "' is unknown; did you mean '" + std::string(base::nearest_name(name, known)) + "'?")
              .c_str());
  }
  return options;
}

Chat to_chat(const nb::iterable& messages, nb::handle tools, bool add_generation_prompt,
             const nb::kwargs& variables) {
  Chat chat{.template_variables = as_json(variables), .add_generation_prompt = add_generation_prompt};
  for (const nb::handle message : messages) chat.messages.push_back(to_message(message));
  if (tools.is_none()) return chat;
  for (const nb::handle tool : tools) chat.tools.push_back(as_json(tool));
  return chat;
}

std::vector<Token> to_prompt(nb::handle prompt, const Tokenizer& tokenizer) {
  if (nb::isinstance<nb::str>(prompt)) {
    const std::string text = as_text(prompt, "the prompt");
    const nb::gil_scoped_release released;
    return tokenizer.encode_prompt(text);
  }
  if (nb::isinstance<nb::list>(prompt) && nb::len(prompt) > 0 && nb::isinstance<nb::dict>(prompt[0])) {
    const Chat chat =
        to_chat(nb::borrow<nb::iterable>(prompt), nb::none(), true, nb::borrow<nb::kwargs>(nb::dict()));
    const nb::gil_scoped_release released;
    return tokenizer.encode_chat(chat);
  }
  return as<std::vector<Token>>(prompt, "the prompt", "a string, a list of messages or a list of token ids");
}

}  // namespace octavo::python
