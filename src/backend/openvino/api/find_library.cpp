#include "backend/openvino/api/find_library.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/folder.h"

namespace octavo::openvino {
namespace {

namespace fs = std::filesystem;

std::string library_name() { return base::SharedLibrary::file_name("openvino_c"); }

// In OpenVINO's Python package, the name always ends with a version.
std::optional<fs::path> library_in(const fs::path& folder) {
  std::string newest;
  base::for_each_file_name(folder, [&](std::string_view name) {
    if (name.starts_with(library_name())) newest = std::max(newest, std::string(name));
  });
  return newest.empty() ? std::nullopt : std::optional(folder / newest);
}

fs::path find_library() {
  // The loader would bind another release to the symbols of this one, and it would crash.
  if (const fs::path loaded = base::library_with_global_symbol("get_openvino_version"); !loaded.empty()) {
    if (const auto path = library_in(loaded.parent_path())) return *path;
    fail(ErrorKind::io,
         "this process has loaded the OpenVINO in {}, which has no {} beside it; install that too, or run "
         "Octavo in a process of its own",
         loaded.string(), library_name());
  }
  if (const std::string named = base::variable("OCTAVO_OPENVINO"); !named.empty()) {
    if (const auto path = library_in(named)) return *path;
    fail(ErrorKind::io, "OCTAVO_OPENVINO is {}, which has no {}; name the folder of OpenVINO's libraries",
         named, library_name());
  }
  const fs::path own = base::own_folder();
  for (const char* folder : {OCTAVO_OPENVINO_FOLDERS}) {
    if (const auto path = library_in(own / folder); path && path->is_absolute()) return *path;
  }
  return library_name();
}

}  // namespace

base::SharedLibrary open_library() {
  const fs::path path = find_library();
#ifdef _WIN32
  // Intel's archive has this one in another folder, which its setupvars.bat adds to PATH.
  if (!fs::exists(path.parent_path() / "tbb12.dll")) base::SharedLibrary("tbb12.dll");
#endif
  base::SharedLibrary library(path);
  if (library.is_open()) return library;
  fail(ErrorKind::io,
       "the openvino backend cannot open OpenVINO ({}); set OCTAVO_OPENVINO to the folder of its libraries, "
       "install the Python package with its extra [openvino], run `make build` in Octavo's source folder, or "
       "else use backend cpu",
       library.error());
}

}  // namespace octavo::openvino
