#include "engine/load/backends.h"

#include "backend/calibration/calibration.h"
#include "backend/calibration/outliers.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/openvino/openvino_backend.h"

namespace octavo::engine {

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings) {
  if (settings.openvino) return openvino::make_backend(model, *settings.openvino, settings.cpu);
  if (model.spec.is_encoder() && settings.cpu.weights != cpu::WeightMode::native)
    return cpu::make_backend(calibration::with_outliers_spread(model), settings.cpu);
  if (settings.cpu.weights != cpu::WeightMode::q4) return cpu::make_backend(model, settings.cpu);
  return cpu::make_backend(calibration::calibrate(model, calibration::Scales::by_block, settings.cpu),
                           settings.cpu);
}

}  // namespace octavo::engine
