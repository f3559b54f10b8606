#include "formats/failed_download.h"

#include <string>

#include "base/fail.h"
#include "base/unicode.h"

namespace octavo::formats {

void refuse_failed_download(std::string_view bytes, std::string_view source) {
  if (bytes.empty()) fail(ErrorKind::bad_file, "{} is empty; download or write it again", source);

  std::string start = base::ascii_lower(bytes.substr(0, 256));
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
  if (start.starts_with("version https://git-lfs")) {
    fail(ErrorKind::bad_file,
         "{} is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder", source);
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail(ErrorKind::bad_file,
         "{} is an HTML page, not the file itself; download it from its /resolve/ address, not /blob/",
         source);
  }
}

}  // namespace octavo::formats
