#pragma once

#include "model/load/description.h"
#include "model/load/tensor_reader.h"
#include "model/model.h"

namespace octavo::model {

// Sets the model's `read_mtp_head`, if its files have such a head. `tensors` must keep those files open.
void offer_mtp_head(const TensorReader& tensors, const TensorLayout& layout,
                    const std::optional<MtpLayout>& mtp, Model& model);

}  // namespace octavo::model
