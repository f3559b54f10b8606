#include "base/os/environment.h"

#include <utility>

namespace octavo::base {
namespace {

// A variable, and the folder below it.
#if defined(_WIN32)
constexpr std::pair kSystemCaches("LOCALAPPDATA", "");
#elif defined(__APPLE__)
constexpr std::pair kSystemCaches("HOME", "Library/Caches");
#else
constexpr std::pair kSystemCaches("HOME", ".cache");
#endif

}  // namespace

std::filesystem::path user_cache_folder() {
  for (const auto& [name, below] : {std::pair("XDG_CACHE_HOME", ""), kSystemCaches}) {
    if (const std::filesystem::path folder = variable(name); folder.is_absolute()) return folder / below;
  }
  return {};
}

}  // namespace octavo::base
