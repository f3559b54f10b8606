#pragma once

#include <chrono>

#include "conversions.h"

namespace octavo::python {

// A long call looks for Ctrl-C this often. Taking the GIL at every step would be slow beside a busy thread.
inline constexpr std::chrono::milliseconds kSignalCheckInterval{50};

// Python's octavo.Cancel.
struct Cancel {
  std::stop_source source;
};

// Reads a call's keywords by name. None counts as left out. It needs the GIL.
class Keywords {
 public:
  explicit Keywords(const nb::kwargs& given) : given_(given) {}

  // `name` must outlive this object.
  nb::object find(std::string_view name);

  // It leaves `target` as it is if the keyword is left out.
  template <class Value>
  void read(std::string_view name, Value& target) {
    if (const nb::object value = find(name); !value.is_none()) convert(value, std::string(name), target);
  }

  std::stop_token cancel();

  // The Python callable of that name, or nothing. Any thread may call the result, or destroy it.
  template <class... Arguments>
  std::function<void(Arguments...)> callback(std::string_view name) {
    const nb::object function = find(name);
    if (function.is_none()) return {};
    if (PyCallable_Check(function.ptr()) == 0)
      throw nb::type_error((std::string(name) + " must be callable").c_str());
    return [shared = share(function)](Arguments... arguments) {
      const nb::gil_scoped_acquire gil;
      (*shared)(arguments...);
    };
  }

  // Each of these reads all the keywords that are left, and refuses those that it does not know. A load looks
  // for Ctrl-C, and passes warnings to Python.
  Options load_options();
  GenerateOptions generate_options();
  ReplyOptions reply_options();
  void refuse_unread() const;

  // An object that a thread without the GIL may let go of.
  static std::shared_ptr<const nb::object> share(nb::object object);

 private:
  static void convert(nb::handle value, const std::string& name, int& target);
  static void convert(nb::handle value, const std::string& name, float& target);
  static void convert(nb::handle value, const std::string& name, bool& target);
  static void convert(nb::handle value, const std::string& name, std::string& target);
  static void convert(nb::handle value, const std::string& name, std::optional<std::uint64_t>& seed);
  static void convert(nb::handle value, const std::string& name, std::vector<std::string>& target);
  static void convert(nb::handle value, const std::string& name, Tokens& target);
  static void convert(nb::handle value, const std::string& name, std::map<Token, float>& target);
  static void convert(nb::handle value, const std::string& name, Retention& target);
  static void convert(nb::handle value, const std::string& name, ToolChoice& target);
  static void convert(nb::handle value, const std::string& name, BeamOptions::Stopping& target);

  template <class Value>
  static void convert(nb::handle value, const std::string& name, std::optional<Value>& target) {
    convert(value, name, target.emplace());
  }

  const nb::kwargs& given_;
  std::vector<std::string_view> known_;
};

// Each option's keys and help, for a docstring.
std::string describe_options();

}  // namespace octavo::python
