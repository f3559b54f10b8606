#pragma once

#include <filesystem>
#include <string>

namespace octavo::base {

// It is never unloaded, because threads that it starts may outlive its users.
class SharedLibrary {
 public:
  // A name without a folder is looked for among the system's libraries and on its search path, and never in
  // the working folder.
  explicit SharedLibrary(const std::filesystem::path& path);

  // Such as "libNAME.so" or "NAME.dll". On Linux, a version may follow it.
  static std::string file_name(const std::string& name);

  bool is_open() const { return handle_ != nullptr; }
  const std::string& error() const { return error_; }  // The loader's reason, if it is not open.

  void* find(const char* symbol) const;  // Null if it has none.

 private:
  void* handle_ = nullptr;
  std::string error_;
};

// The loaded library to whose `symbol` any later one would be bound, or an empty path.
std::filesystem::path library_with_global_symbol(const char* symbol);

// The folder of the program or the library that this code is in, or an empty path.
std::filesystem::path own_folder();

}  // namespace octavo::base
