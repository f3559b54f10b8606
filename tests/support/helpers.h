#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/seed.h"
#include "octavo/error.h"

namespace octavo::testing {

class ScratchFolder {
 public:
  ScratchFolder() {
    path = std::filesystem::temp_directory_path() / ("octavo-test-" + std::to_string(base::fresh_seed()));
    if (!std::filesystem::create_directory(path)) throw std::runtime_error("cannot make " + path.string());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

// Passes if `work` throws an Error whose message has `part`.
template <class Work>
::testing::AssertionResult refuses(std::string_view part, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos)
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the message is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing is thrown";
}

}  // namespace octavo::testing
