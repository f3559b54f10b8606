#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace octavo::base {

inline constexpr std::string_view kUnfinishedSuffix = ".octavo-tmp";

// A file that only its owner may read, and that appears under its name whole or not at all.
class AtomicFile {
 public:
  enum class Durability {
    process,  // survives the end of the process
    power,    // and the loss of power
  };

  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit(Durability durability);

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::string temporary_;  // empty once committed
  int descriptor_ = -1;
};

}  // namespace octavo::base
