#include "backend/openvino/openvino_backend.h"

#include "base/fail.h"
#include "base/os/shared_library.h"

namespace octavo::openvino {

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings) {
  if (settings.pad_token >= model.embedding().rows) {
    fail(ErrorKind::invalid_argument, "pad_token_id is {}, but the model's tokens are 0 to {}",
         settings.pad_token, model.embedding().rows - 1);
  }
  const base::LibrarySymbol entry = base::load_symbol("octavo_openvino", "octavo_make_openvino_backend");
  if (entry.address == nullptr) {
    fail(ErrorKind::io,
         "the openvino backend is not installed ({}); in Octavo's source folder run `make build`, or install "
         "the "
         "Python package with its extra [openvino], or else use backend cpu",
         entry.error);
  }
  std::unique_ptr<backend::Backend> made;
  reinterpret_cast<decltype(&octavo_make_openvino_backend)>(entry.address)(model, settings, made);
  return made;
}

}  // namespace octavo::openvino
