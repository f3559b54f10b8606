#pragma once

#include "model/model.h"

namespace octavo::calibration {

// A few elements of an encoder's residual stream are far larger than the rest, and would set the scale of
// their 8-bit blocks. This gives the float matrices that read the stream a rotation, which needs no sample
// inputs.
model::Model with_outliers_spread(model::Model model);

}  // namespace octavo::calibration
