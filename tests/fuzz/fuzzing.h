#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "octavo/error.h"

// A target may refuse its input with an Error. Anything else that ends it is a finding.
void fuzz(std::string_view input);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const octavo::Error&) {
    return 0;
  }
  return 0;
}

// Writes the input to a file in the working directory. The test gives each target its own directory.
inline std::filesystem::path as_file(std::string_view input, const char* name) {
  std::filesystem::remove(name);
  std::ofstream(name, std::ios::binary) << input;
  return name;
}
