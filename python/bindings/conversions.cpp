#include "conversions.h"

#include <fmt/format.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/base64.h"
#include "base/clock.h"
#include "base/nearest.h"
#include "options/config.h"
#include "options/help.h"
#include "options/keys.h"
#include "options/sampling.h"
#include "options/table.h"

namespace octavo::python {
namespace {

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

// Returns a function that raises KeyboardInterrupt after Ctrl-C. Python gives signals only to its main
// thread.
std::function<void()> signal_check() {
  const auto main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  return [main_thread, last = std::make_shared<base::Clock::time_point>()] {
    if (PyThread_get_thread_ident() != main_thread || base::Clock::now() - *last < kSignalCheckInterval)
      return;
    *last = base::Clock::now();
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
}

// Keywords take the way of a config file, so that both follow the same rules. A path becomes its bytes.
formats::Json to_config(nb::handle value, int depth = 0) {
  constexpr int kMaxDepth = 3;  // DEVICE_PROPERTIES, a device, and a map of properties.
  if (value.is_none()) return nullptr;
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance(value, nb::module_::import_("numbers").attr("Number"))) return nb::str(value).c_str();
  if (!nb::isinstance<nb::dict>(value)) return to_path(value);  // It raises TypeError for a list or the like.
  formats::Json object = formats::Json::object();
  if (depth > kMaxDepth) return object;  // It will be refused, and it might contain itself.
  for (const auto [key, inner] : nb::borrow<nb::dict>(value))
    object[as_text(key, "an option's name")] = to_config(inner, depth + 1);
  return object;
}

template <class Number>
constexpr const char* expected_number() {
  if (std::is_floating_point_v<Number>) return "a number";
  return std::is_unsigned_v<Number> ? "a whole number from 0 to 2**64 - 1" : "a whole number";
}

// Reads a call's keywords by name. None counts as left out.
class Keywords {
 public:
  explicit Keywords(const nb::kwargs& given) : given_(given) {}

  // `name` must outlive this object.
  nb::object find(std::string_view name) {
    known_.push_back(name);
    return given_.get(std::string(name).c_str(), nb::none());
  }

  template <class Value>
  std::optional<Value> find(std::string_view name, const char* expected = expected_number<Value>()) {
    const nb::object value = find(name);
    if (value.is_none()) return std::nullopt;
    return as<Value>(value, std::string(name), expected);
  }

  void refuse_unread() const {
    for (const auto entry : given_) {
      const std::string name = as_text(entry.first, "a keyword");
      if (std::ranges::count(known_, name) > 0) continue;
      throw nb::type_error(fmt::format("'{}' is unknown; {}", name,
                                       base::suggestion(name, known_, "docs/python.md lists the keywords"))
                               .c_str());
    }
  }

 private:
  const nb::kwargs& given_;
  std::vector<std::string_view> known_;
};

nb::object member(nb::handle object, const char* key) {
  if (!nb::isinstance<nb::dict>(object)) throw nb::type_error("a message and its parts must be dictionaries");
  return nb::borrow<nb::dict>(object).get(key, nb::none());
}

std::string text_member(nb::handle object, const char* key) {
  const nb::object value = member(object, key);
  return value.is_none() ? "" : as_text(value, std::string("a message's ") + key);
}

// A picture is a path, the bytes of a file, a data URL, or a Pillow image.
Picture to_picture(nb::handle given) {
  if (nb::isinstance<nb::dict>(given)) return to_picture(member(given, "url"));
  if (nb::isinstance<nb::bytes>(given)) {
    const auto bytes = nb::borrow<nb::bytes>(given);
    return Picture::from_bytes({bytes.c_str(), bytes.size()});
  }
  if (nb::hasattr(given, "getexif")) {
    const nb::object file = nb::module_::import_("io").attr("BytesIO")();
    given.attr("convert")("RGBA").attr("save")(file, "PNG", nb::arg("compress_level") = 1,
                                               nb::arg("exif") = given.attr("getexif")());
    return to_picture(file.attr("getvalue")());
  }
  const std::string text = to_path(given);
  if (text.starts_with("http://") || text.starts_with("https://"))
    throw nb::value_error("Octavo fetches no URL; download the picture, and give its bytes");
  const std::optional<std::string_view> base64 = base::base64_of_data_url(text);
  return base64 ? Picture::from_bytes(base::from_base64(*base64).value_or("?")) : Picture::from_file(text);
}

std::string part_content(nb::handle part, Chat& chat) {
  for (const char* key : {"image", "image_url", "path", "url"}) {
    if (const nb::object picture = member(part, key); !picture.is_none())
      return chat.add_picture(to_picture(picture));
  }
  return as_text(member(part, "text"), "a part's text");
}

Message to_message(nb::handle given, Chat& chat) {
  Message message{as_text(member(given, "role"), "a message's role"),
                  "",
                  text_member(given, "reasoning_content"),
                  {},
                  text_member(given, "tool_call_id"),
                  text_member(given, "name")};
  if (const nb::object parts = member(given, "content"); nb::isinstance<nb::list>(parts)) {
    for (const nb::handle part : parts) message.content += part_content(part, chat);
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

bool is_chat(nb::handle prompt) {
  return nb::isinstance<nb::list>(prompt) && nb::len(prompt) > 0 && nb::isinstance<nb::dict>(prompt[0]);
}

Retention to_retention(const std::string& name) {
  if (name == "disk") return Retention::disk;
  if (name == "memory") return Retention::memory;
  if (name == "none") return Retention::none;
  throw nb::value_error("retention must be 'disk', 'memory' or 'none'");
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
  const auto others = nb::borrow<nb::kwargs>(given.attr("copy")());
  if (const nb::object adapters = others.attr("pop")("adapters", nb::none()); !adapters.is_none()) {
    if (!nb::isinstance<nb::dict>(adapters))
      throw nb::type_error("adapters must be a dictionary from names to paths");
    for (const auto [name, path] : nb::borrow<nb::dict>(adapters))
      options.adapters[as_text(name, "an adapter's name")] = to_path(path);
  }
  options.values = options::flatten_config(to_config(others), "the keywords");
  options.between_steps = signal_check();
  options.on_download = [check = options.between_steps](const DownloadProgress&) { check(); };
  options.on_compile = [check = options.between_steps](int, int) { check(); };
  options.on_warning = [](const std::string& text) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", text.c_str()) != 0) PyErr_WriteUnraisable(nullptr);
  };
  return options;
}

std::string describe_options() {
  std::string text;
  for (const options::AnyOption& option : options::kTable.all()) {
    std::vector<std::string> names;
    for (const options::Key& key : options::keys_of(option.about)) names.push_back(key.name);
    text += fmt::format("{}\n    {}\n", fmt::join(names, ", "), options::help_line(option));
  }
  return text;
}

GenerateOptions to_generate_options(const nb::kwargs& given, nb::handle prompt) {
  GenerateOptions result;
  Keywords keywords(given);
  options::for_each_sampling_option([&]<class Number>(const options::SamplingOption<Number>& option) {
    if (option.key == "seed" && keywords.find(option.key).equal(nb::int_(-1)))
      return;  // It asks for a fresh one.
    result.sampling.*option.field = keywords.find<Number>(option.key);
  });
  const auto read = [&]<class Value>(std::string_view name, Value& target, const char* expected) {
    if (std::optional<Value> value = keywords.find<Value>(name, expected)) target = std::move(*value);
  };
  result.max_tokens = keywords.find<int>("max_tokens");
  read("top_logprobs", result.top_logprobs, expected_number<int>());
  read("ignore_end_tokens", result.ignore_end_tokens, "True or False");
  read("dense", result.dense, "True or False");
  read("logit_bias", result.logit_bias, "a dictionary from token ids to numbers");
  read("cache_salt", result.cache_salt, "a string");
  read("adapter", result.adapter, "a string");
  if (const nb::object pictures = keywords.find("pictures"); !pictures.is_none()) {
    for (const nb::handle picture : pictures) result.pictures.push_back(to_picture(picture));
  }
  read("caller", result.caller, "a string");
  read("shared_tokens", result.shared_tokens, expected_number<int>());
  if (const auto name = keywords.find<std::string>("retention", "a string"))
    result.retention = to_retention(*name);
  read("shown_markers", result.shown_markers, "a list of strings");
  if (is_chat(prompt)) {
    result.thinking_start = "<think>";
    result.thinking_end = "</think>";
  }
  read("thinking_start", result.thinking_start, "a string");
  read("thinking_end", result.thinking_end, "a string");
  result.thinking_budget = keywords.find<int>("thinking_budget");
  read("grammar", result.grammar, "a string");
  result.dry_sequence_breakers =
      keywords.find<std::vector<std::string>>("dry_sequence_breakers", "a list of strings");
  if (const nb::object stop = keywords.find("stop"); nb::isinstance<nb::str>(stop)) {
    result.stop = {as_text(stop, "stop")};
  } else {
    read("stop", result.stop, "a string or a list of strings");
  }
  if (const nb::object schema = keywords.find("json_schema"); !schema.is_none())
    result.json_schema = as_json(schema);
  keywords.refuse_unread();
  return result;
}

Chat to_chat(const nb::iterable& messages, nb::handle tools, bool add_generation_prompt,
             const nb::kwargs& variables) {
  Chat chat{.template_variables = as_json(variables), .add_generation_prompt = add_generation_prompt};
  for (const nb::handle message : messages) chat.messages.push_back(to_message(message, chat));
  if (tools.is_none()) return chat;
  for (const nb::handle tool : tools) chat.tools.push_back(as_json(tool));
  return chat;
}

std::vector<Token> to_prompt(nb::handle prompt, const Tokenizer& tokenizer, GenerateOptions* options) {
  if (nb::isinstance<nb::str>(prompt)) {
    const std::string text = as_text(prompt, "the prompt");
    const nb::gil_scoped_release released;
    return tokenizer.encode_prompt(text);
  }
  if (is_chat(prompt)) {
    const Chat chat =
        to_chat(nb::borrow<nb::iterable>(prompt), nb::none(), true, nb::borrow<nb::kwargs>(nb::dict()));
    if (!chat.pictures.empty()) {
      if (options == nullptr)
        throw nb::value_error("only an Engine's generate, generate_many and stream take pictures");
      options->pictures = chat.shown_pictures();
    }
    const nb::gil_scoped_release released;
    return tokenizer.encode_chat(chat);
  }
  return as<std::vector<Token>>(prompt, "the prompt", "a string, a list of messages or a list of token ids");
}

}  // namespace octavo::python
