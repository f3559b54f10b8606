// picture_probe FILE [WIDTH HEIGHT FILTER] writes a picture's pixels as a PPM file, resized if a size is
// given.

#include <iostream>

#include "formats/picture/picture_file.h"

int main(int argc, char** argv) try {
  using namespace octavo::formats;
  Pixels pixels = octavo::Picture::from_file(argv[1]).impl().decode();
  if (argc > 4)
    pixels =
        resize(pixels, {std::stoi(argv[2]), std::stoi(argv[3])}, static_cast<Filter>(std::stoi(argv[4])));
  std::cout << "P6 " << pixels.size.width << ' ' << pixels.size.height << " 255\n"
            << std::string(pixels.bytes.begin(), pixels.bytes.end());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
