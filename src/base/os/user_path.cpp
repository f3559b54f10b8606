#include "base/os/user_path.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/os/environment.h"
#include "base/text_file.h"

namespace octavo::base {
namespace {

constexpr const char* kSeparators = std::filesystem::path::preferred_separator == '/' ? "/" : "/\\";

// The NAME of $NAME or ${NAME}, or empty.
std::string variable_named_by(std::string_view component) {
  if (!component.starts_with('$')) return {};
  component.remove_prefix(1);
  if (component.starts_with('{') && component.ends_with('}'))
    component = component.substr(1, component.size() - 2);
  const auto is_name_letter = [](char c) {
    return c == '_' || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
  };
  return std::ranges::all_of(component, is_name_letter) ? std::string(component) : std::string();
}

std::string expand_variables(const std::string& path) {
  if (std::error_code error; path.find('$') == path.npos || std::filesystem::exists(path, error)) return path;
  std::string expanded;
  for (std::size_t start = 0; start < path.size();) {
    const std::size_t end = std::min(path.find_first_of(kSeparators, start), path.size());
    std::string component = path.substr(start, end - start);
    if (const std::string name = variable_named_by(component); !name.empty()) {
      component = variable(name.c_str());
      if (component.empty()) {
        fail(ErrorKind::invalid_input, "{} uses the variable {}, which is not set; write the path out",
             printable(path), printable(name));
      }
    }
    expanded += component + path.substr(end, 1);
    start = end + 1;
  }
  return expanded;
}

}  // namespace

bool has_separator(std::string_view path) { return path.find_first_of(kSeparators) != path.npos; }

std::string expand_path(const std::string& path) {
  if (!path.starts_with('~')) return expand_variables(path);
  const std::size_t slash = std::min(path.find_first_of(kSeparators), path.size());
  const std::string home = home_folder_of(path.substr(1, slash - 1));
  if (!home.empty()) return expand_variables(home + path.substr(slash));
  if (std::error_code error; slash > 1 && std::filesystem::exists(path, error)) return path;
  fail(ErrorKind::invalid_input, "the home folder in {} is unknown; write the path out", printable(path));
}

}  // namespace octavo::base
