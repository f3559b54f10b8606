#pragma once

#include <string>

namespace octavo::base {

struct LibrarySymbol {
  void* address = nullptr;
  std::string error;  // The loader's reason, if `address` is null.
};

// Looks `symbol` up in the shared library `name`, which has neither "lib" nor a suffix. The library is never
// unloaded, because threads that it starts may outlive its users.
LibrarySymbol load_symbol(const std::string& name, const char* symbol);

// The symbol that a library would be bound to if it were loaded now, or null if it would get its own.
void* find_global_symbol(const char* symbol);

}  // namespace octavo::base
