#include "backend/openvino/api/c_api.h"

#include <cstdio>
#include <utility>

#include "backend/openvino/api/find_library.h"
#include "base/fail.h"

namespace octavo::openvino::c {
namespace {

// The numbers of the element types were different in earlier years.
constexpr std::pair kOldestRelease(2025, 4);
// Up to this one, the handle of a compiled model is known to start with a pointer to the C++ object.
constexpr std::pair kNewestKnownRelease(2026, 4);

}  // namespace

Api::Symbol Api::find(const char* name) const {
  void* address = library_.find(name);
  if (address == nullptr) fail(ErrorKind::io, "the installed OpenVINO lacks {}; install a newer one", name);
  return {address};
}

Api::Api(base::SharedLibrary library) : library_(std::move(library)) {
  struct Version {
    const char *build_number = "", *description = "";
  } found;
  static_cast<Status (*)(Version*)>(find("ov_get_openvino_version"))(&found);
  version = found.build_number;
  static_cast<void (*)(Version*)>(find("ov_version_free"))(&found);

  std::pair release(0, 0);
  std::sscanf(version.c_str(), "%4d.%4d", &release.first, &release.second);
  if (release < kOldestRelease) {
    fail(ErrorKind::io, "OpenVINO {} is too old; install {}.{} or a later one", version, kOldestRelease.first,
         kOldestRelease.second);
  }
  if (release > kNewestKnownRelease) return;
#ifdef _WIN32
  release_memory_ =
      Symbol{base::SharedLibrary("openvino.dll").find("?release_memory@CompiledModel@ov@@QEAAXXZ")};
#else
  release_memory_ = Symbol{library_.find("_ZN2ov13CompiledModel14release_memoryEv")};
#endif
}

void Api::release_memory(const CompiledModel* model) const {
  if (release_memory_ != nullptr) release_memory_(*reinterpret_cast<void* const*>(model));
}

const Api& api() {
  static const Api opened(open_library());
  return opened;
}

}  // namespace octavo::openvino::c
