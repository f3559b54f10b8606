// zip_probe FILE... prints one line of JSON for each archive: the offset and size of each member, or the
// error.

#include <iostream>

#include "base/os/mapped_file.h"
#include "base/text_file.h"
#include "formats/json.h"
#include "formats/zip.h"
#include "octavo/error.h"

int main(int argc, char** argv) try {
  for (const char* path : std::span(argv + 1, argv + argc)) {
    octavo::formats::Json report = octavo::formats::Json::object();
    try {
      const octavo::base::MappedFile file(path);
      for (const auto& [name, bytes] : octavo::formats::read_zip(file.bytes(), path)) {
        const std::ptrdiff_t offset = bytes.empty() ? 0 : bytes.data() - file.bytes().data();
        report[octavo::base::printable(name)] = {offset, bytes.size()};
      }
    } catch (const octavo::Error& error) {
      report = error.what();
    }
    std::cout << report << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
