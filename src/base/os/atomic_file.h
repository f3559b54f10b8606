#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/os/descriptor.h"

namespace octavo::base {

// The end of an AtomicFile's temporary name. A process that is killed leaves such a file behind.
inline constexpr std::string_view kUnfinishedSuffix = ".octavo-tmp";

// Writes a temporary file that only its owner may read, and renames it on commit. Readers therefore see the
// whole file or none of it.
class AtomicFile {
 public:
  enum class Durability {
    process,  // The file survives a crash of the process.
    power,    // The file also survives a loss of power.
  };

  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void commit(Durability durability);

 private:
  void check(std::error_code error) const;

  std::filesystem::path path_;
  Descriptor::Name temporary_;  // Empty after the commit.
  Descriptor descriptor_;
};

}  // namespace octavo::base
