#include "model/model.h"

#include "model/load/loaders.h"

namespace octavo::model {

Model load_model(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) ? load_folder(path) : load_gguf(path);
}

}  // namespace octavo::model
