#include "keywords.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/nearest.h"
#include "options/config.h"
#include "options/help.h"
#include "options/keys.h"
#include "options/request.h"
#include "options/table.h"

namespace octavo::python {
namespace {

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

template <class Value>
Value chosen(std::optional<Value> value, const std::string& name, const char* choices) {
  if (!value) throw nb::value_error((name + " must be " + choices).c_str());
  return *value;
}

}  // namespace

nb::object Keywords::find(std::string_view name) {
  known_.push_back(name);
  return given_.get(std::string(name).c_str(), nb::none());
}

void Keywords::refuse_unread() const {
  for (const auto entry : given_) {
    const std::string name = as_text(entry.first, "a keyword");
    if (std::ranges::count(known_, name) > 0) continue;
    throw nb::type_error(fmt::format("'{}' is unknown; {}", name,
                                     base::suggestion(name, known_, "docs/python.md lists the keywords"))
                             .c_str());
  }
}

std::shared_ptr<const nb::object> Keywords::share(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

std::stop_token Keywords::cancel() {
  const nb::object given = find("cancel");
  return given.is_none() ? std::stop_token()
                         : as<Cancel*>(given, "cancel", "an octavo.Cancel")->source.get_token();
}

void Keywords::convert(nb::handle value, const std::string& name, int& target) {
  target = as<int>(value, name, "a whole number");
}

void Keywords::convert(nb::handle value, const std::string& name, float& target) {
  target = as<float>(value, name, "a number");
}

void Keywords::convert(nb::handle value, const std::string& name, bool& target) {
  target = as<bool>(value, name, "True or False");
}

void Keywords::convert(nb::handle value, const std::string& name, std::string& target) {
  target = as<std::string>(value, name, "a string");
}

void Keywords::convert(nb::handle value, const std::string& name, std::optional<std::uint64_t>& seed) {
  if (!value.equal(nb::int_(-1))) seed = as<std::uint64_t>(value, name, "a whole number from 0 to 2**64 - 1");
}

void Keywords::convert(nb::handle value, const std::string& name, std::vector<std::string>& target) {
  target = nb::isinstance<nb::str>(value)
               ? std::vector{as_text(value, name)}
               : as<std::vector<std::string>>(value, name, "a string or a list of strings");
}

// OpenVINO GenAI's users have sets of them.
void Keywords::convert(nb::handle value, const std::string& name, Tokens& target) {
  target = as<Tokens>(PyAnySet_Check(value.ptr()) ? nb::list(value) : value, name, "a list of token ids");
}

void Keywords::convert(nb::handle value, const std::string& name, std::map<Token, float>& target) {
  target = as<std::map<Token, float>>(value, name, "a dictionary from token ids to numbers");
}

void Keywords::convert(nb::handle value, const std::string& name, Retention& target) {
  target = chosen(options::retention_named(as_text(value, name)), name, "'disk', 'memory' or 'none'");
}

void Keywords::convert(nb::handle value, const std::string& name, ToolChoice& target) {
  target = chosen(options::tool_choice_named(as_text(value, name)), name, "'auto', 'none' or 'required'");
}

void Keywords::convert(nb::handle value, const std::string& name, BeamOptions::Stopping& target) {
  target = chosen(options::early_stopping_named(as_json(value)), name, "True, False or 'never'");
}

Options Keywords::load_options() {
  Options options;
  if (const nb::object adapters = find("adapters"); !adapters.is_none()) {
    if (!nb::isinstance<nb::dict>(adapters))
      throw nb::type_error("adapters must be a dictionary from names to paths");
    for (const auto [name, path] : nb::borrow<nb::dict>(adapters))
      options.adapters[as_text(name, "an adapter's name")] = to_path(path);
  }
  options.cancel = cancel();
  options.between_steps = signal_check();
  options::report_load_progress(options,
                                [check = options.between_steps,
                                 report = callback<const char*, std::uint64_t, std::uint64_t>("on_progress")](
                                    const char* stage, std::uint64_t done, std::uint64_t total) {
                                  check();
                                  if (report) report(stage, done, total);
                                });
  options.on_warning = [](const std::string& text) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", text.c_str()) != 0) PyErr_WriteUnraisable(nullptr);
  };
  const nb::object others = given_.attr("copy")();
  for (const std::string_view name : known_) others.attr("pop")(std::string(name), nb::none());
  options.values = options::flatten_config(to_config(others), "the keywords");
  return options;
}

GenerateOptions Keywords::generate_options() {
  GenerateOptions options;
  options::for_each_named_field(options, [&](std::string_view key, auto& field) { read(key, field); });
  read("top_logprobs", options.top_logprobs);
  if (const nb::object pictures = find("pictures"); !pictures.is_none()) {
    for (const nb::handle picture : pictures) options.pictures.push_back(to_picture(picture));
  }
  if (const nb::object schema = find("json_schema"); !schema.is_none()) options.json_schema = as_json(schema);
  options.on_prefill = callback<int, int>("on_prefill");
  options.cancel = cancel();
  refuse_unread();
  return options;
}

ReplyOptions Keywords::reply_options() {
  ReplyOptions options;
  read("thinking", options.thinking);
  read("tool_choice", options.tool_choice);
  read("parallel_calls", options.parallel_calls);
  options.generate = generate_options();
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

}  // namespace octavo::python
