#include "base/os/user_path.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::base {
namespace {

constexpr std::size_t kUserEntryBytes = 16384;

// An empty `user` is the current one. The result is empty if there is no such user.
std::string home_folder_of(const std::string& user) {
  if (const char* home = std::getenv("HOME"); user.empty() && home != nullptr && *home != '\0') return home;
  std::vector<char> buffer(kUserEntryBytes);
  passwd entry{};
  passwd* found = nullptr;
  if (user.empty()) {
    ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &found);
  } else {
    ::getpwnam_r(user.c_str(), &entry, buffer.data(), buffer.size(), &found);
  }
  return found != nullptr ? found->pw_dir : "";
}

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
    const std::size_t end = std::min(path.find('/', start), path.size());
    std::string component = path.substr(start, end - start);
    if (const std::string name = variable_named_by(component); !name.empty()) {
      const char* value = std::getenv(name.c_str());
      if (value == nullptr || *value == '\0') {
        fail(ErrorKind::invalid_input, "{} uses the variable {}, which is not set; write the path out",
             printable(path), printable(name));
      }
      component = value;
    }
    expanded += component + path.substr(end, 1);
    start = end + 1;
  }
  return expanded;
}

}  // namespace

std::string expand_path(const std::string& path) {
  if (!path.starts_with('~')) return expand_variables(path);
  const std::size_t slash = std::min(path.find('/'), path.size());
  const std::string home = home_folder_of(path.substr(1, slash - 1));
  if (!home.empty()) return expand_variables(home + path.substr(slash));
  if (std::error_code error; slash > 1 && std::filesystem::exists(path, error)) return path;
  fail(ErrorKind::invalid_input, "the home folder in {} is unknown; write the path out", printable(path));
}

}  // namespace octavo::base
