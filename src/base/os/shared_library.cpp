#include "base/os/shared_library.h"

#include <dlfcn.h>

namespace octavo::base {

LibrarySymbol load_symbol(const std::string& name, const char* symbol) {
  void* library = ::dlopen(("lib" + name + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? ::dlsym(library, symbol) : nullptr;
  if (address != nullptr) return {.address = address};
  const char* error = ::dlerror();
  return {.error = error != nullptr ? error : "the symbol is null"};
}

void* find_global_symbol(const char* symbol) { return ::dlsym(RTLD_DEFAULT, symbol); }

}  // namespace octavo::base
