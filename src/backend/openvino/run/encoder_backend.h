#pragma once

#include "backend/openvino/openvino_backend.h"

namespace octavo::openvino {

// An encoder keeps no KV, so it is one static graph for each of a few numbers of rows. Whole texts are packed
// into those rows, and a mask keeps them apart. Both use the prefill stage's settings.
std::unique_ptr<backend::Backend> make_encoder_backend(const PreparedModel& prepared,
                                                       const Settings& settings);
void export_encoder_graphs(const PreparedModel& prepared, const Settings& settings, int context,
                           const GraphVisitor& visit);

}  // namespace octavo::openvino
