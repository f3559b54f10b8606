#include "base/os/shared_library.h"

#include <dlfcn.h>
#ifdef __linux__
#include <link.h>
#endif

namespace octavo::base {
namespace {

std::filesystem::path file_with_address(const void* address) {
  Dl_info info{};
#ifdef __linux__
  link_map* loaded = nullptr;
  if (::dladdr1(address, &info, reinterpret_cast<void**>(&loaded), RTLD_DL_LINKMAP) == 0) return {};
  if (*loaded->l_name == '\0') info.dli_fname = "/proc/self/exe";  // It would be argv[0].
#else
  if (::dladdr(address, &info) == 0) return {};
#endif
  std::error_code ignored;
  return std::filesystem::canonical(info.dli_fname, ignored);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)), error_(is_open() ? "" : ::dlerror()) {}

std::string SharedLibrary::file_name(const std::string& name) {
#ifdef __APPLE__
  return "lib" + name + ".dylib";
#else
  return "lib" + name + ".so";
#endif
}

void* SharedLibrary::find(const char* symbol) const { return is_open() ? ::dlsym(handle_, symbol) : nullptr; }

std::filesystem::path library_with_global_symbol(const char* symbol) {
  const void* address = ::dlsym(RTLD_DEFAULT, symbol);
  return address != nullptr ? file_with_address(address) : std::filesystem::path();
}

std::filesystem::path own_folder() {
  return file_with_address(reinterpret_cast<const void*>(&file_with_address)).parent_path();
}

}  // namespace octavo::base
