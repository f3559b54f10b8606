#pragma once

#include <map>
#include <string_view>

namespace octavo::training {

// The contents of the trainer's Python modules and of prompts.json, keyed by file name.
inline std::map<std::string_view, std::string_view> shipped_files() {
  return {
#include "training/shipped_files.inc"
  };
}

}  // namespace octavo::training
