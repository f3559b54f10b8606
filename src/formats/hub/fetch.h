#pragma once

#include <filesystem>

#include "formats/hub/locate.h"
#include "formats/hub/name.h"

namespace octavo::hub {

struct FetchPlan {
  Name name;
  Need need = Need::weights;
  bool verifies = false;  // Checks the files that are in the snapshot already, and replaces damaged ones.
  // A cached commit that has all the required files. It is completed, and not replaced by a newer one.
  std::string usable_commit;
  // If it is set, the first failure to describe the repository or a file is final.
  bool has_fallback = false;
  DownloadCallback on_download;
  Inspection inspect;
};

// Downloads what the cache lacks of a model, and returns its folder or GGUF file.
std::filesystem::path fetch(const FetchPlan& plan);

}  // namespace octavo::hub
