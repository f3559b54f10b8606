#include "engine/load/lazy_identity.h"

#include "base/os/file_status.h"
#include "model/fingerprint.h"

namespace octavo::engine {

LazyIdentity identify_later(const std::filesystem::path& path, const model::Model& model) {
  std::vector<std::filesystem::path> files = model.files;
  for (std::filesystem::path& file : files) file = std::filesystem::absolute(file);
  return [path = std::filesystem::absolute(path), files,
          versions = base::file_versions(files)]() -> std::optional<base::Digest> {
    if (!versions || base::file_versions(files) != versions) return std::nullopt;
    return model::identify(model::load_model(path));
  };
}

}  // namespace octavo::engine
