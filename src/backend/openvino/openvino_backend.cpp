#include "backend/openvino/openvino_backend.h"

#include "backend/calibration/calibration.h"
#include "backend/openvino/api/c_api.h"
#include "backend/openvino/run/static_backend.h"
#include "base/fail.h"

namespace octavo::openvino {

PreparedModel::PreparedModel(const model::Model& source, const Settings& settings, const cpu::Settings& host)
    : ranges(source), model(source) {
  using calibration::Scales;
  if (settings.weights == WeightMode::q4)
    model = calibration::calibrate(source, settings.uses_npu() ? Scales::by_row : Scales::by_block, host);
}

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings,
                                               const cpu::Settings& host) {
  if (settings.pad_token >= model.embedding().rows) {
    fail(ErrorKind::invalid_argument, "pad_token_id is {}, but the model's tokens are 0 to {}",
         settings.pad_token, model.embedding().rows - 1);
  }
  c::api();  // If OpenVINO is missing, the user should not first wait for a calibration.
  return make_static_backend({model, settings, host}, settings, host);
}

}  // namespace octavo::openvino
