#include "engine/load/backends.h"

#include "backend/cpu/cpu_backend.h"
#include "backend/openvino/openvino_backend.h"

namespace octavo::engine {

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings) {
  return settings.openvino ? openvino::make_backend(model, *settings.openvino)
                           : cpu::make_backend(model, settings.cpu);
}

}  // namespace octavo::engine
