#pragma once

#include "engine/load/option_reader.h"

namespace octavo::engine {

// The value of PREFILL_CONFIG or GENERATE_CONFIG, whose properties are keys such as
// PREFILL_CONFIG.PERF_COUNT.
inline constexpr std::string_view kPropertyMap = "{}";

// Whether it looks like an OpenVINO property, such as PERF_COUNT.
bool is_property(std::string_view name);

// Gives each option of OpenVINO's NPUW pipeline its one name here, and refuses those that have none.
OptionValues with_own_names(const OptionValues& given);

// Refuses a key that is unknown, or of no effect on that backend.
void check_names(const OptionValues& values, bool is_openvino);

}  // namespace octavo::engine
