#pragma once

#include <map>
#include <string_view>

namespace octavo::training {

// The trainer's modules and prompts.json, by name.
inline std::map<std::string_view, std::string_view> shipped_files() {
  return {
#include "training/shipped_files.inc"
  };
}

}  // namespace octavo::training
